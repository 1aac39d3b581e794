// The constants of a float convolution, as the rules have left them.
#pragma once

#include "fusion/groups/conv.h"

namespace tflite_ops {

struct FloatWeights {
  std::vector<float> weights;  // [out][y][x][in], or [y][x][channel] if depthwise.
  std::vector<float> bias;
};

FloatWeights float_weights(const ConvGroup& conv, const Tensors& tensors);

}  // namespace tflite_ops
