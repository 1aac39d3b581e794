// A layer that makes each row of its output from the same row of an image. It shares a stage with the layer
// before it, so that image need never exist whole.
#pragma once

#include <functional>

#include "fusion/group.h"

namespace tflite_ops {

class RowMapGroup final : public Group {
 public:
  using Map = std::function<void(const void* input, void* output, void* scratch)>;

  RowMapGroup(const char* kernel_name, int image, Map row_map, int64_t scratch = 0)
      : kernel(kernel_name), input(image), map(std::move(row_map)), scratch_bytes(scratch) {}

  std::vector<int> reads() const override { return {input}; }
  std::vector<int> gapless() const override { return {}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, reads(), outputs); }
  void add_steps(Schedule& schedule) const override;

  const char* kernel;  // What reports call it.
  int input;
  Map map;
  int64_t scratch_bytes;
};

}  // namespace tflite_ops
