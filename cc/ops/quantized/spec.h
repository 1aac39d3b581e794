// What a convolution of quantized tensors has beyond a float one. Its zero points are for the kernels' type
// of levels.
#pragma once

#include "ops/conv/spec.h"

namespace tflite_ops {

// Where a layer ends, and its result is rounded as if it were stored.
struct Rounding {
  size_t epilogue_end;
  Quantization to;
};

struct QuantizedOperands {
  Quantization input, residual;
  std::vector<Rounding> roundings;  // The convolution's own, then that of each layer in its epilogue.
  bool has_outputs_last;            // Whether the weights are [y][x][out], and not [out][y][x][in].
  std::vector<int16_t> weights;     // Less their zero point.
  std::vector<int32_t> bias;
  std::vector<double> multipliers;  // By channel, from sums to counts.
};

// A layer in an epilogue may multiply counts by less than this. Beyond it, 16 bits would be a step off.
constexpr double kMostGain = 32;

}  // namespace tflite_ops
