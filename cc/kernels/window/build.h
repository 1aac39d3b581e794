// What each instruction set's build of this family defines. CMake sets TFLITE_OPS_ISA.
#pragma once

#include "kernels/window/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

WindowKernelFor pool, unpool, pool_twin_pixels;
BlockKernelFor unpool_by_blocks;
FlatKernelFor scatter_flat;
PickKernelFor pool_by_picks;
StripKernelFor pool_by_strips;
ClampKernelFor clamp;
TransposeKernelFor transpose;

}  // namespace tflite_ops::TFLITE_OPS_ISA
