// What each instruction set's build of this family defines. CMake sets TFLITE_OPS_ISA.
#pragma once

#include "kernels/f32/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

ConvKernelFor conv;
FinishKernel finish;
SparseTileFor sparse;
ListKernelFor list_values;
WinogradKernelsFor winograd;
CopyKernel copy_pixels;

}  // namespace tflite_ops::TFLITE_OPS_ISA
