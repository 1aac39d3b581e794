add_library(test_support OBJECT
  builder.cc builder_pooling.cc damage.cc heap.cc model.cc random_models.cc runtime.cc)
target_link_libraries(test_support PUBLIC tflite_ops Threads::Threads)

string(REGEX MATCH fuzzer fuzzing "${TFLITE_OPS_SANITIZE}")
set(skip_status 77)
add_executable(tests main.cc test_kernels.cc test_robustness.cc)
target_compile_definitions(tests PRIVATE SKIP_STATUS=${skip_status})
target_link_libraries(tests PRIVATE test_support)

foreach(isa sse2 avx2 avx512 neon)
  if(TARGET kernels_${isa})
    if(fuzzing)
      # Tracing every comparison in the inner loops would leave a fuzzer a few runs a second.
      target_compile_options(kernels_${isa} PRIVATE -fno-sanitize-coverage=trace-cmp)
    endif()
    add_test(NAME kernels_${isa} COMMAND tests kernels_)
    set_tests_properties(kernels_${isa} PROPERTIES ENVIRONMENT TFLITE_OPS_ISA=${isa} SKIP_RETURN_CODE ${skip_status})
  endif()
endforeach()
foreach(group threads robust fork)
  add_test(NAME ${group} COMMAND tests ${group}_)
endforeach()

if(fuzzing)
  # The naive loops would take most of the fuzzers' time.
  target_compile_options(test_support PRIVATE -fno-sanitize=fuzzer-no-link,undefined -O2)

  function(add_fuzzer name source)
    add_executable(${name} ${source})
    target_compile_definitions(${name} PRIVATE ${ARGN})
    target_link_libraries(${name} PRIVATE test_support -fsanitize=fuzzer)
  endfunction()
  add_fuzzer(fuzz_options fuzz_options.cc)
  add_fuzzer(fuzz_ops fuzz_models.cc FUSED=false)
  add_fuzzer(fuzz_networks fuzz_models.cc FUSED=true)
  add_executable(option_seeds option_seeds.cc)
  target_link_libraries(option_seeds PRIVATE test_support)
endif()
