// The constants of a float convolution, as the rules have left them.
#pragma once

#include "fusion/groups/conv.h"

namespace tflite_ops {

struct FloatWeights {
  // [out][y][x][in], or [y][x][channel] if depthwise.
  const float* weights() const { return in_file ? in_file : copy.data(); }

  std::vector<float> copy;
  std::vector<float> bias;
  const float* in_file = nullptr;  // In place of a copy that would be the same.
};

FloatWeights float_weights(const ConvGroup& conv, const Tensors& tensors);

}  // namespace tflite_ops
