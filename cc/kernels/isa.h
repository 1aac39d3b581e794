// What each instruction set's build of the kernels defines. The build sets TFLITE_OPS_ISA.
#pragma once

#include "kernels/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

WindowKernelFor pool, unpool;
FinishKernel finish;
SparseTileFor sparse;
WinogradKernelsFor winograd;
extern const ConvTile kTiles[];
extern const FrameKernels kFrameKernels;
extern const Kernels kKernels;

}  // namespace tflite_ops::TFLITE_OPS_ISA
