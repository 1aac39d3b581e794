// What each instruction set's build of this family defines. CMake sets TFLITE_OPS_ISA.
#pragma once

#include "kernels/window/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

WindowKernelFor pool, unpool;
FlatKernelFor scatter_flat;
PickKernelFor pool_by_picks;
ClampKernelFor clamp;
TransposeKernelFor transpose;

}  // namespace tflite_ops::TFLITE_OPS_ISA
