cmake_minimum_required(VERSION 3.20)
project(tflite_ops VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_SHARED_LIBS "Build a shared library" ON)
option(TFLITE_OPS_WERROR "Treat warnings as errors" OFF)
option(TFLITE_OPS_EMULATE_AVX512 "Build the AVX-512 kernels from AVX2 instructions, to test their logic anywhere" OFF)
option(TFLITE_OPS_CUDA "Build the CUDA kernels for the array functions" OFF)
option(TFLITE_OPS_TESTS "Build the C++ tests" OFF)
set(TFLITE_OPS_SANITIZE "" CACHE STRING "A value for -fsanitize. With fuzzer-no-link, the tests include the fuzzers")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# The kernels unroll by hand; -O3 only makes the library larger.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

include_directories(cc)
# No vector crosses a function call, so its calling convention is of no concern. A designated initialiser leaves out
# the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wno-psabi -Wno-missing-field-initializers $<$<BOOL:${TFLITE_OPS_WERROR}>:-Werror>)
if(TFLITE_OPS_EMULATE_AVX512)
  add_compile_definitions(TFLITE_OPS_EMULATE_AVX512)
endif()
if(TFLITE_OPS_SANITIZE)
  add_compile_options(-fsanitize=${TFLITE_OPS_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${TFLITE_OPS_SANITIZE})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  cc/api/*.cc cc/base/*.cc cc/delegate/*.cc cc/fusion/*.cc cc/kernels/scalar/*.cc cc/layers/*.cc cc/ops/*.cc cc/tflite/*.cc)
add_library(tflite_ops ${sources} cc/kernels/table.cc)
add_library(tflite_ops::tflite_ops ALIAS tflite_ops)
set_target_properties(tflite_ops PROPERTIES DEFINE_SYMBOL "" PUBLIC_HEADER cc/api/tflite_ops.h)
target_include_directories(tflite_ops INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cc/api>)
target_link_libraries(tflite_ops PRIVATE Threads::Threads)

# Compiles some families of kernels, which are folders of cc/kernels, for one row of cc/kernels/table.cc.
function(add_kernels name)
  cmake_parse_arguments(PARSE_ARGV 1 build "" "NAMESPACE;VECTOR_BYTES" "FAMILIES;OPTIONS")
  list(TRANSFORM build_FAMILIES REPLACE ".+" "cc/kernels/\\0/*.cc" OUTPUT_VARIABLE patterns)
  file(GLOB kernels CONFIGURE_DEPENDS ${patterns})
  add_library(kernels_${name} OBJECT ${kernels})
  target_compile_definitions(kernels_${name} PRIVATE
    TFLITE_OPS_ISA=${build_NAMESPACE} TFLITE_OPS_VECTOR_BYTES=${build_VECTOR_BYTES})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${build_OPTIONS})
  target_sources(tflite_ops PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

set(families f32 frame window)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mtune=haswell)
  set(avx512 ${avx2})
  if(NOT TFLITE_OPS_EMULATE_AVX512)
    list(APPEND avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
    set(vnni -mavx512vnni)
  endif()
  add_kernels(sse2 NAMESPACE sse2 VECTOR_BYTES 16 FAMILIES ${families} i8)
  add_kernels(avx2 NAMESPACE avx2 VECTOR_BYTES 32 FAMILIES ${families} i8 OPTIONS ${avx2})
  add_kernels(avx512 NAMESPACE avx512 VECTOR_BYTES 64 FAMILIES ${families} OPTIONS ${avx512})
  add_kernels(avx512vnni NAMESPACE avx512vnni VECTOR_BYTES 64 FAMILIES i8 OPTIONS ${avx512} ${vnni})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's scheduling before register allocation makes the widest tiles spill.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_kernels(neon NAMESPACE neon64 VECTOR_BYTES 16 FAMILIES ${families} i8 OPTIONS ${neon})
  add_kernels(neondot NAMESPACE neondot VECTOR_BYTES 16 FAMILIES i8 OPTIONS ${neon} -march=armv8.2-a+dotprod)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  set(neon -mfpu=neon)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # This NEON takes denormals for zero, so GCC uses it for floats only if told that it may.
    list(APPEND neon -fno-schedule-insns -funsafe-math-optimizations -fno-associative-math)
  endif()
  add_kernels(neon NAMESPACE neon32 VECTOR_BYTES 16 FAMILIES ${families} i8 OPTIONS ${neon})
else()
  message(FATAL_ERROR "tflite-ops has kernels for x86-64 and ARM, not for ${CMAKE_SYSTEM_PROCESSOR}")
endif()

if(TFLITE_OPS_CUDA)
  include(cc/cuda/cuda.cmake)
endif()

if(BUILD_SHARED_LIBS AND NOT APPLE)
  # Never unloaded: resolvers keep pointers into the library, and so does the process's fork handler.
  target_link_options(tflite_ops PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cc/api/exports.map LINKER:-z,nodelete)
  # A listed layer with no reader fails the build. Sanitizers bring their symbols only with the program.
  if(NOT TFLITE_OPS_SANITIZE)
    target_link_options(tflite_ops PRIVATE LINKER:--no-undefined)
  endif()
endif()

include(cmake/install.cmake)

if(TFLITE_OPS_TESTS)
  enable_testing()
  add_subdirectory(tests/cc)
endif()
