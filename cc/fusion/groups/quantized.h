// What the groups need for quantized tensors.
#pragma once

#include "fusion/groups/conv.h"
#include "fusion/groups/row_map.h"

namespace tflite_ops {

// Those of a convolution that has roundings.
QuantizedOperands quantized_operands(const ConvGroup& conv, const Tensors& tensors);

// A function of one value, as a table with its result for each level.
RowMapGroup look_up_group(const Tensors& tensors, int input, int output, double (*function)(double));

}  // namespace tflite_ops
