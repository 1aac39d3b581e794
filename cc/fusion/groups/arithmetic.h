// The sum or the product of two images, either of which may be broadcast along any axis.
#pragma once

#include "fusion/group.h"
#include "kernels/f32/kernels.h"
#include "ops/window/options.h"

namespace tflite_ops {

// Fails if the shapes do not match.
Shape broadcast_shape(const Tensors& tensors, int first, int second);

class ArithmeticGroup final : public Group {
 public:
  ArithmeticGroup(Arithmetic arithmetic, std::vector<int> images, const Clamp& bounds)
      : op(arithmetic), inputs(std::move(images)), activation(bounds) {}

  std::vector<int> reads() const override { return inputs; }
  std::vector<int> gapless() const override { return {}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, inputs, outputs); }
  void add_steps(Schedule& schedule) const override;

  Arithmetic op;
  std::vector<int> inputs;
  Clamp activation;
};

}  // namespace tflite_ops
