// From a thread's number to its place in a tensor. A GPU has no instruction that divides.
#pragma once

#include <cuda_runtime.h>

#include "kernels/window/geometry.h"

namespace tflite_ops::cuda {

// Divides numbers from 0 to INT64_MAX by a positive constant, with Granlund and Montgomery's multiplier.
class Divisor {
 public:
  explicit Divisor(int64_t value) : value_(value) {
    while (int64_t{1} << shift_ < value) ++shift_;
    const __uint128_t excess = (int64_t{1} << shift_) - value;
    multiplier_ = static_cast<uint64_t>((excess << 64) / value + 1);
  }

  // Leaves the quotient in `number`, and returns the remainder.
  __device__ int64_t split(int64_t& number) const {
    const int64_t whole = number;
    number = static_cast<int64_t>((__umul64hi(multiplier_, whole) + whole) >> shift_);
    return whole - number * value_;
  }

 private:
  int64_t value_;
  uint64_t multiplier_;
  int shift_ = 0;
};

struct Place {
  Site site;
  int64_t channel;
};

// Numbers the places of [images][z][y][x][channels] in row-major order.
class Grid {
 public:
  Grid(const Geometry& g, int64_t z, int64_t y, int64_t x, int64_t channels)
      : count_(g.images * z * y * x * channels),
        z_(z),
        y_(y),
        x_(x),
        channels_(channels),
        period_(g.period) {}

  int64_t count() const { return count_; }

  template <bool HasChannels = true>
  __device__ Place locate(int64_t number) const {
    const int64_t channel = HasChannels ? channels_.split(number) : 0;
    const int64_t x = x_.split(number);
    const int64_t y = y_.split(number);
    const int64_t z = z_.split(number);
    return {{number, z, y, x}, channel};
  }

  // What `flat_index` gives, without its division.
  __device__ int64_t flat(const Geometry& g, int64_t image, int64_t pixel, int64_t channel) const {
    return flat_index(g, 0, period_.split(image) * full_pixels(g) + pixel, channel);
  }

 private:
  int64_t count_;
  Divisor z_, y_, x_, channels_, period_;
};

// The first channel of a window in the pooled tensor.
__device__ __forceinline__ int64_t pooled_element(const Geometry& g, const Site& site) {
  return (((site.image * g.z.pooled + site.z) * g.y.pooled + site.y) * g.x.pooled + site.x) * g.channels;
}

}  // namespace tflite_ops::cuda
