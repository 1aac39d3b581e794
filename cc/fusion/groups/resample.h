// A resize or an average: blends of neighbouring rows, and of neighbouring pixels in a row.
#pragma once

#include <functional>

#include "fusion/group.h"
#include "kernels/f32/kernels.h"
#include "kernels/window/geometry.h"

namespace tflite_ops {

class ResampleGroup final : public Group {
 public:
  // The average of each of these windows. Padding does not count.
  static ResampleGroup averaging(int image, const Axis& y, const Axis& x);

  std::vector<int> reads() const override { return {input}; }
  std::vector<int> gapless() const override { return {}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, reads(), outputs); }
  void add_steps(Schedule& schedule) const override;

  bool enlarges(const Tensors& tensors) const {
    return count_elements(tensors.shape(outputs[0])) >= 2 * count_elements(tensors.shape(input));
  }

  const char* kernel = "";  // What reports call it.
  ResampleKernel* blend = nullptr;
  int input = kNoTensor;
  bool keeps_mean = false;  // Whether every input has the same share in the output.
  bool doubles = false;     // Whether it makes 2x2 copies of each pixel.
  // The blend for an output row or column. Called only when steps are made, as there may be very many.
  std::function<Blend(size_t axis, int64_t position)> blend_at;
};

}  // namespace tflite_ops
