# Adds the CUDA kernels of the array functions to the library.
option(TFLITE_OPS_EMULATE_CUDA "Run the CUDA kernels on host memory, to test their logic anywhere" OFF)

file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)

if(TFLITE_OPS_EMULATE_CUDA)
  set(emulator ${PROJECT_SOURCE_DIR}/tests/with_cuda/emulator)
  set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
  add_library(kernels_cuda OBJECT ${cuda_sources} ${emulator}/stream.cc)
  target_include_directories(kernels_cuda PRIVATE ${emulator})
  # A device faults on a misaligned access, so the emulator does too.
  target_compile_options(kernels_cuda PRIVATE
    -O1 -Wno-unknown-pragmas -fno-strict-aliasing -fsanitize=alignment -fsanitize-undefined-trap-on-error)
else()
  # For the building machine's GPUs, unless others are named. CMake has its own word for that only from 3.24.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES OFF)
    set(native -arch=native)
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 11.6 REQUIRED)
  add_library(kernels_cuda OBJECT ${cuda_sources})
  # These replace the folder's options, which are the host compiler's.
  set_property(TARGET kernels_cuda PROPERTY COMPILE_OPTIONS
    ${native} --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra,-Wno-unknown-pragmas
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage $<$<BOOL:${TFLITE_OPS_WERROR}>:--Werror=all-warnings>)
  set_target_properties(kernels_cuda PROPERTIES CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden)
  # The library was declared before CUDA was enabled, so it missed the default.
  set_property(TARGET tflite_ops PROPERTY CUDA_ARCHITECTURES ${CMAKE_CUDA_ARCHITECTURES})
  # A runtime of our own cannot clash with the version that PyTorch or CuPy brings.
  target_link_libraries(tflite_ops PRIVATE CUDA::cudart_static)
endif()

target_sources(tflite_ops PRIVATE $<TARGET_OBJECTS:kernels_cuda>)
set_property(SOURCE cc/api/arrays.cc APPEND PROPERTY COMPILE_DEFINITIONS TFLITE_OPS_CUDA)
