// The constants of a float convolution, as the rules have left them.
#pragma once

#include <span>

#include "fusion/groups/conv.h"

namespace tflite_ops {

// Floats that stay in the model's file unless something has changed them.
class Weights {
 public:
  Weights(std::vector<float> own) : own_(std::move(own)) {}
  explicit Weights(std::span<const float> in_file) : in_file_(in_file) {}

  std::span<const float> all() const { return in_file_.empty() ? own_ : in_file_; }

 private:
  std::vector<float> own_;
  std::span<const float> in_file_;
};

struct FloatWeights {
  Weights weights;  // [out][y][x][in], or [y][x][channel] if depthwise.
  std::vector<float> bias;
};

FloatWeights float_weights(const ConvGroup& conv, const Tensors& tensors);

}  // namespace tflite_ops
