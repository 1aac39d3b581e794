cmake_minimum_required(VERSION 3.20)
project(tflite_ops VERSION 0.1.0 LANGUAGES CXX)

option(TFLITE_OPS_WERROR "Treat warnings as errors" OFF)
option(TFLITE_OPS_EMULATE_AVX512 "Build the AVX-512 kernels from AVX2 instructions, to test their logic anywhere" OFF)
option(TFLITE_OPS_CUDA "Build the CUDA kernels for the array functions" OFF)
option(TFLITE_OPS_PYTHON "Build and install for the Python package" OFF)
option(TFLITE_OPS_TESTS "Build the C++ tests" OFF)
set(TFLITE_OPS_SANITIZE "" CACHE STRING "A value for -fsanitize. With fuzzer-no-link, the tests include the fuzzers")

include(cmake/settings.cmake)
find_package(Threads REQUIRED)
include_directories(cc)

file(GLOB api_sources CONFIGURE_DEPENDS cc/api/*.cc)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  cc/base/*.cc cc/delegate/*.cc cc/fusion/*.cc cc/kernels/scalar/*.cc cc/layers/*.cc cc/ops/*.cc cc/tflite/*.cc)
add_library(tflite_ops ${api_sources} ${sources} cc/kernels/table.cc)
add_library(tflite_ops::tflite_ops ALIAS tflite_ops)
set_target_properties(tflite_ops PROPERTIES PUBLIC_HEADER "cc/api/tflite_ops.h;cc/api/tflite_ops_resolver.h")
target_include_directories(tflite_ops INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cc/api>)
target_link_libraries(tflite_ops PRIVATE Threads::Threads)
# Reading these anew would be half of each source's time.
target_precompile_headers(tflite_ops PRIVATE <algorithm> <cmath> <map> <memory> <optional> <set> <string> <vector>)

include(cmake/kernels.cmake)
if(TFLITE_OPS_CUDA)
  include(cc/cuda/cuda.cmake)
endif()
if(TFLITE_OPS_PYTHON)
  include(cc/api/slot/slot.cmake)
endif()
include(cmake/exports.cmake)
include(cmake/install.cmake)

if(TFLITE_OPS_TESTS)
  enable_testing()
  add_subdirectory(tests/cc)
endif()
