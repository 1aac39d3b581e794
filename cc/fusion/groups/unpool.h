// An unpool. A convolution may absorb it, and then never multiplies its zeros.
#pragma once

#include "fusion/group.h"
#include "ops/window/unpool.h"

namespace tflite_ops {

class UnpoolGroup final : public Group {
 public:
  std::vector<int> reads() const override { return {values, indices}; }
  std::vector<int> gapless() const override { return {values, indices, outputs[0]}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, reads(), outputs); }
  void add_steps(Schedule& schedule) const override;

  Unpool make_op(const Tensors& tensors) const {
    return {window, tensors.spec(values), tensors.spec(indices), advice};
  }

  WindowOptions window;  // Completed, with any size that an input or a dialect gives stated outright.
  int values = kNoTensor, indices = kNoTensor;
  const char* advice = "";  // For an index outside its window.
};

}  // namespace tflite_ops
