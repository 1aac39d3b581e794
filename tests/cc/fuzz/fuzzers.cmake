foreach(isa ${isas})
  if(TARGET kernels_${isa})
    # Tracing every comparison in the inner loops would leave a fuzzer a few runs a second.
    target_compile_options(kernels_${isa} PRIVATE -fno-sanitize-coverage=trace-cmp)
  endif()
endforeach()
# The naive loops would take most of the fuzzers' time.
target_compile_options(test_support PRIVATE -fno-sanitize=fuzzer-no-link,undefined -O2)

# add_fuzzer(NAME SOURCE DEFINITION...)
function(add_fuzzer name source)
  add_executable(${name} fuzz/${source})
  target_compile_definitions(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE test_support -fsanitize=fuzzer)
endfunction()
add_fuzzer(fuzz_options fuzz_options.cc)
add_fuzzer(fuzz_ops fuzz_models.cc FUSED=false)
add_fuzzer(fuzz_networks fuzz_models.cc FUSED=true)
add_fuzzer(fuzz_frames fuzz_frames.cc)

add_executable(option_seeds fuzz/option_seeds.cc)
target_link_libraries(option_seeds PRIVATE test_support)
