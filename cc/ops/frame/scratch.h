// Working memory that is kept from one frame to the next.
#pragma once

#include "base/buffer.h"

namespace tflite_ops {

template <class T>
class Scratch {
 public:
  // Makes room for `count` elements in each of `parts`. What they held is lost.
  void reserve(int64_t count, int parts = 1) {
    pitch_ = round_up(count, kCacheLine / sizeof(T));
    const int64_t needed = pitch_ * parts;
    if (needed <= capacity_ && needed * kLargestExcess >= capacity_) return;
    capacity_ = 0;
    buffer_ = {};
    buffer_ = Buffer<T>(needed);
    capacity_ = needed;
  }

  T* part(int number = 0) const { return buffer_.get() + number * pitch_; }

 private:
  // Memory is given back once it is this many times what a frame needs.
  static constexpr int64_t kLargestExcess = 16;

  Buffer<T> buffer_;
  int64_t capacity_ = 0;
  int64_t pitch_ = 0;
};

}  // namespace tflite_ops
