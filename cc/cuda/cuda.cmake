# Adds the CUDA kernels of the array functions to the library.
set(TFLITE_OPS_CUDA_RUNTIME "" CACHE PATH
  "A folder with a stand-in for cuda_runtime.h and its sources, to build the CUDA kernels as plain C++")

file(GLOB cuda_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/*.cu)

if(TFLITE_OPS_CUDA_RUNTIME)
  file(GLOB runtime_sources ${TFLITE_OPS_CUDA_RUNTIME}/*.cc)
  set_source_files_properties(${cuda_sources} PROPERTIES LANGUAGE CXX)
  add_library(kernels_cuda OBJECT ${cuda_sources} ${runtime_sources})
  target_include_directories(kernels_cuda PRIVATE ${TFLITE_OPS_CUDA_RUNTIME})
  # A device faults on a misaligned access, so this build does too.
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
