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
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Threads REQUIRED)

include_directories(cc)
# No vector crosses a function call, so its calling convention is of no concern.
add_compile_options(-Wall -Wextra -Wno-psabi $<$<BOOL:${TFLITE_OPS_WERROR}>:-Werror>)
if(TFLITE_OPS_EMULATE_AVX512)
  add_compile_definitions(TFLITE_OPS_EMULATE_AVX512)
endif()
if(TFLITE_OPS_SANITIZE)
  add_compile_options(-fsanitize=${TFLITE_OPS_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${TFLITE_OPS_SANITIZE})
endif()

file(GLOB sources CONFIGURE_DEPENDS cc/api/*.cc cc/base/*.cc cc/fusion/*.cc cc/ops/*.cc cc/ops/frame/*.cc
  cc/tflite/*.cc)
file(GLOB frame_kernels CONFIGURE_DEPENDS cc/kernels/frame/*.cc)
add_library(tflite_ops ${sources} cc/kernels/dispatch.cc cc/kernels/scatter.cc)
add_library(tflite_ops::tflite_ops ALIAS tflite_ops)
set_target_properties(tflite_ops PROPERTIES DEFINE_SYMBOL "" PUBLIC_HEADER cc/api/tflite_ops.h)
target_include_directories(tflite_ops INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cc/api>)
target_link_libraries(tflite_ops PRIVATE Threads::Threads)

# Compiles the vector kernels into the namespace `name`.
function(add_kernels name vector_bytes)
  add_library(kernels_${name} OBJECT
    cc/kernels/conv.cc cc/kernels/isa.cc cc/kernels/pool.cc cc/kernels/sparse.cc cc/kernels/unpool.cc
    cc/kernels/winograd.cc ${frame_kernels})
  target_compile_definitions(kernels_${name} PRIVATE TFLITE_OPS_ISA=${name} TFLITE_OPS_VECTOR_BYTES=${vector_bytes})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(tflite_ops PRIVATE $<TARGET_OBJECTS:kernels_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mtune=haswell)
  add_kernels(sse2 16)
  add_kernels(avx2 32 ${avx2})
  if(TFLITE_OPS_EMULATE_AVX512)
    add_kernels(avx512 64 ${avx2})
  else()
    add_kernels(avx512 64 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's scheduling before register allocation makes the widest tiles spill.
  add_kernels(neon 16 $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^arm")
  # This NEON takes denormals for zero, so GCC uses it for floats only if told that it may.
  add_kernels(neon 16 -mfpu=neon
    $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns -funsafe-math-optimizations -fno-associative-math>)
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
endif()

include(cmake/install.cmake)

if(TFLITE_OPS_TESTS)
  enable_testing()
  add_subdirectory(tests/cc)
endif()
