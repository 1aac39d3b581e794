# How everything here is compiled. Nothing goes into the cache, so a parent project sees none of it.
if(MSVC OR (WIN32 AND NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang))
  # MSVC lacks vector extensions, and MinGW's GCC does not align the stack for AVX.
  message(FATAL_ERROR "On Windows tflite-ops needs Clang with GNU-style options. Run `pip install ziglang`, and "
    "build it on its own with `-G Ninja --toolchain cmake/zig.cmake`. Any compiler can link the DLL.")
endif()

if(NOT DEFINED BUILD_SHARED_LIBS)
  set(BUILD_SHARED_LIBS ON)
endif()
if(PROJECT_SOURCE_DIR STREQUAL CMAKE_SOURCE_DIR AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_UNITY_BUILD OFF)

# These follow a parent's flags, and so overrule them. Unoptimised kernels are hundreds of times slower, and since
# they unroll by hand, -O3 only makes them larger.
add_compile_options(-O2 -fno-fast-math -fexceptions -frtti)
# No vector crosses a function call, so its calling convention is of no concern. A designated initialiser leaves out
# the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wno-psabi -Wno-missing-field-initializers
  $<IF:$<BOOL:${TFLITE_OPS_WERROR}>,-Werror,-Wno-error>)

if(TFLITE_OPS_EMULATE_AVX512)
  add_compile_definitions(TFLITE_OPS_EMULATE_AVX512)
endif()
if(TFLITE_OPS_SANITIZE)
  add_compile_options(-fsanitize=${TFLITE_OPS_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${TFLITE_OPS_SANITIZE})
endif()
