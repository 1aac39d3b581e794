include(googletest.cmake)

file(GLOB support_sources CONFIGURE_DEPENDS frames/*.cc models/*.cc runtime/*.cc)
add_library(test_support OBJECT ${support_sources})
target_compile_features(test_support PUBLIC cxx_std_20)
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC tflite_ops Threads::Threads)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.cc)
add_executable(tests ${test_sources})
target_link_libraries(tests PRIVATE test_support GTest::gmock_main)
target_precompile_headers(tests PRIVATE <gmock/gmock.h>)

# Suites run in groups, by their names, since some jobs can run only some groups.
function(add_group name filter)
  add_test(NAME ${name} COMMAND tests --gtest_filter=${filter})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "Running 0 tests")
endfunction()
add_group(threads *Threads.*)
add_group(fork Fork.*)
add_group(robust -*Kernels.*:*Threads.*:Fork.*)

set(isas sse2 avx2 avx512 avx512vnni neon neondot)
foreach(isa ${isas})
  if(TARGET kernels_${isa})
    add_group(kernels_${isa} *Kernels.*)
    set_tests_properties(kernels_${isa} PROPERTIES
      ENVIRONMENT TFLITE_OPS_ISA=${isa} SKIP_REGULAR_EXPRESSION "the processor lacks ${isa}")
  endif()
endforeach()

if(TFLITE_OPS_SANITIZE MATCHES fuzzer)
  include(fuzz/fuzzers.cmake)
endif()
