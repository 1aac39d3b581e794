# The kernels, built once for each instruction set of the processor.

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

set(processor ${CMAKE_SYSTEM_PROCESSOR})
if(APPLE AND CMAKE_OSX_ARCHITECTURES)
  set(processor ${CMAKE_OSX_ARCHITECTURES})
endif()
string(TOLOWER "${processor}" processor)

set(families f32 frame window)
if(processor MATCHES ";")
  message(FATAL_ERROR "tflite-ops builds for one processor at a time: name one in CMAKE_OSX_ARCHITECTURES or ARCHFLAGS, "
    "and join the libraries with lipo.")
elseif(processor MATCHES "x86_64|amd64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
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
elseif(processor MATCHES "aarch64|arm64" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  # GCC's scheduling before register allocation makes the widest tiles spill.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  add_kernels(neon NAMESPACE neon64 VECTOR_BYTES 16 FAMILIES ${families} i8 OPTIONS ${neon})
  set(dot_product -march=armv8.2-a+dotprod)
  if(CMAKE_SYSTEM_NAME STREQUAL Darwin)
    set(dot_product "")  # Every ARM Mac has it.
  elseif(WIN32)
    set(dot_product "SHELL:-Xclang -target-feature -Xclang +dotprod")  # Zig reads -march in its own way.
  endif()
  add_kernels(neondot NAMESPACE neondot VECTOR_BYTES 16 FAMILIES i8 OPTIONS ${neon} ${dot_product})
elseif(processor MATCHES "^arm|aarch64")
  set(neon -mfpu=neon)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # This NEON takes denormals for zero, so GCC uses it for floats only if told that it may.
    list(APPEND neon -fno-schedule-insns -funsafe-math-optimizations -fno-associative-math)
  endif()
  add_kernels(neon NAMESPACE neon32 VECTOR_BYTES 16 FAMILIES ${families} i8 OPTIONS ${neon})
else()
  math(EXPR bits "8 * ${CMAKE_SIZEOF_VOID_P}")
  message(FATAL_ERROR "tflite-ops has kernels for x86-64 and ARM, not for ${processor} with ${bits} bits. "
    "Gradle builds every Android ABI by default, so name the others in the app's defaultConfig:\n"
    "  ndk { abiFilters += listOf(\"arm64-v8a\", \"armeabi-v7a\", \"x86_64\") }")
endif()
