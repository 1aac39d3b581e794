// A copy that pads, slices or concatenates. A convolution can often read through it instead.
#pragma once

#include "fusion/group.h"
#include "ops/copy.h"

namespace tflite_ops {

class CopyGroup final : public Group {
 public:
  // Starts as a plain copy of an image.
  CopyGroup(const Tensors& tensors, int image);

  std::vector<int> reads() const override { return sources; }
  std::vector<int> gapless() const override { return {}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, sources, outputs); }
  void add_steps(Schedule& schedule) const override;

  CopySpec spec;
  std::vector<int> sources;  // The tensor of each channel span; kNoTensor for zeros.
  bool only_pads_zeros = false;
};

}  // namespace tflite_ops
