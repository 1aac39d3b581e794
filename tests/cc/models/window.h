#pragma once

#include <string>

#include "models/model.h"

namespace tflite_ops::test {

enum Activation { kNone, kRelu, kReluN1To1, kRelu6 };

// As in docs/ops.md.
struct Window {
  Window(const Ints& kernel_size, const Ints& strides)
      : kernel(kernel_size),
        stride(strides),
        dilation(kernel.size(), 1),
        before(kernel.size()),
        after(kernel.size()) {}

  int extent(size_t axis) const { return dilation[axis] * (kernel[axis] - 1) + 1; }
  int pooled_size(size_t axis, int full) const;
  int unpooled_size(size_t axis, int pooled) const;
  int pad_in_front(size_t axis, int full, int pooled) const;
  int padding_code() const { return padding == "same" ? 1 : 2; }

  Ints kernel;
  Ints stride;
  Ints dilation;
  Ints before;
  Ints after;
  std::string padding = "valid";
  std::string layout = "channels_last";
  std::string index = "window";
  std::string overlap = "last";
  bool ceil_mode = false;
  Activation activation = kNone;
};

}  // namespace tflite_ops::test
