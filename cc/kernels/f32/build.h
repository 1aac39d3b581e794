// What each instruction set's build of this family defines. CMake sets TFLITE_OPS_ISA.
#pragma once

#include "kernels/f32/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

ConvKernelFor conv;
TilePixelsFor tile_pixels;
FinishKernel finish;
SparseTileFor sparse;
ListKernelFor list_values;
ToPointsKernelFor to_points;
ToPointsKernel doubled_to_points;
FromPointsKernelFor from_points;
WeightsKernel weights_to_points;
ColumnsKernel rows_to_columns;
AddMultipleKernel add_multiple;
AllFiniteKernel all_finite;
RepeatKernel repeat;
CopyKernel copy_pixels;
ResampleKernel interpolate;
ResampleKernel average;
ArithmeticKernelFor arithmetic;
LogisticKernel logistic;
LogisticKernel swish;
SoftmaxKernel softmax;
ArgMaxKernelFor arg_max;

}  // namespace tflite_ops::TFLITE_OPS_ISA
