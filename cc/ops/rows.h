// Channels-last tensors, as the layers around pools see them.
#pragma once

#include "base/buffer.h"

namespace tflite_ops {

constexpr int64_t kFloatBytes = sizeof(float);
constexpr int64_t kLineFloats = kCacheLine / kFloatBytes;

// A tensor whose rows, counted through the whole batch, may have gaps between them.
struct Rows {
  uintptr_t start = 0;       // An integer, as row 0 may lie outside the memory that holds the rows in use.
  int64_t stride = 0;        // In bytes.
  int64_t mask = INT64_MAX;  // In a ring, one less than its number of rows.

  // `memory` is where row `first` lies.
  static Rows at(const void* memory, int64_t stride, int64_t first = 0) {
    return {reinterpret_cast<uintptr_t>(memory) - static_cast<uintptr_t>(first * stride), stride};
  }

  template <class T = float>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(start + static_cast<uintptr_t>((index & mask) * stride));
  }

  // The last row that follows this one in memory, before a ring starts again.
  int64_t last_in_line(int64_t index) const { return index | mask; }
};

// Zero pixels on either side of each row.
struct Margins {
  int64_t left = 0, right = 0;
  bool any() const { return left > 0 || right > 0; }
};

// One of `count` nearly equal parts.
struct Share {
  int64_t index = 0, count = 1;

  Range of(int64_t total) const {
    return count == 1 ? Range{0, total} : Range{total * index / count, total * (index + 1) / count};
  }
};

// Some neighbouring channels of a tensor that has `pixel_stride` of them.
struct ChannelSpan {
  int64_t first, count, pixel_stride;

  static ChannelSpan all(int64_t channels) {
    return {.first = 0, .count = channels, .pixel_stride = channels};
  }
  static ChannelSpan zeros(int64_t channels) { return {.first = 0, .count = channels, .pixel_stride = 0}; }

  bool is_all() const { return count == pixel_stride; }
  bool is_zeros() const { return pixel_stride == 0; }
};

}  // namespace tflite_ops
