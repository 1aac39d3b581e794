// A frame or a tensor, seen as rows of pixels.
#pragma once

#include <cstddef>

#include "base/type.h"

namespace tflite_ops {

struct Image {
  uint8_t* data = nullptr;  // Channel 0 of the top left pixel.
  Type type = Type::kUint8;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  // In bytes, and of either sign.
  ptrdiff_t row_stride = 0;
  ptrdiff_t pixel_stride = 0;
  ptrdiff_t channel_stride = 0;

  uint8_t* at(int64_t row, int64_t pixel, int64_t channel = 0) const {
    return data + row * row_stride + pixel * pixel_stride + channel * channel_stride;
  }

  // Gives it the strides of an array with no gaps.
  void pack(bool channels_first) {
    const ptrdiff_t element = size_of(type);
    pixel_stride = channels_first ? element : channels * element;
    row_stride = width * pixel_stride;
    channel_stride = channels_first ? height * row_stride : element;
  }
};

}  // namespace tflite_ops
