// What each instruction set's build of this family defines. CMake sets TFLITE_OPS_ISA.
#pragma once

#include "kernels/i8/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

QuantizeKernel quantize;
DequantizeKernel dequantize;
FlipKernel flip;
LookUpKernel look_up;
LevelArgMaxKernel arg_max_of_levels;

}  // namespace tflite_ops::TFLITE_OPS_ISA
