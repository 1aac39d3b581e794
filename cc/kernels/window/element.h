// What pool and unpool mean for one element. The vector kernels use this at their edges.
#pragma once

#include <type_traits>

#include "base/half.h"
#include "kernels/window/geometry.h"

namespace tflite_ops {

// Maps the sign-extended bits of floats of type T, scalar or vector, to integers in the same order, NaN
// lowest.
template <class T, class Bits>
TFLITE_OPS_PORTABLE Bits rank_of(Bits bits) {
  constexpr int kMagnitude = sizeof(T) == 2 ? 0x7fff : 0x7fffffff;
  constexpr int kInfinity = sizeof(T) == 2 ? 0x7c00 : 0x7f800000;
  const Bits magnitude = bits & kMagnitude;
  return magnitude > kInfinity ? Bits{} - kMagnitude : bits < 0 ? -magnitude : magnitude;
}

// Whether a later cell takes the maximum from an earlier one.
template <class T>
TFLITE_OPS_PORTABLE bool beats(T later, T earlier) {
  if constexpr (std::is_same_v<T, Half>) {
    return rank_of<Half, int>(static_cast<int16_t>(later.bits)) >
           rank_of<Half, int>(static_cast<int16_t>(earlier.bits));
  } else if constexpr (std::is_floating_point_v<T>) {
    return !(later <= earlier) && later == later;
  } else {
    return later > earlier;
  }
}

template <class T>
struct Maximum {
  T value;
  int64_t index;
};

template <class T>
TFLITE_OPS_PORTABLE Maximum<T> pool_element(const Geometry& g, const T* input, const Site& site,
                                            int64_t channel) {
  const int64_t origin = origin_pixel(g, site);
  const int64_t first = site.image * full_pixels(g) + origin;
  Maximum<T> best{T{}, -1};
  for_each_real_tap(g, site, [&](int64_t offset, int64_t distance) {
    const T value = input[(first + distance) * g.channels + channel];
    if (best.index < 0 || beats(value, best.value))
      best = {value, g.window_index ? offset : origin + distance};
  });
  if (!g.window_index) best.index = flat_index(g, site.image, best.index, channel);
  return best;
}

// The bits of the least normal float. Below it lie the integers that XNNPACK's pool stores in float tensors.
constexpr int32_t kLeastNormalBits = 0x00800000;

// A stored index as an integer, negative if it is none. Floats are truncated.
template <class I>
TFLITE_OPS_PORTABLE int64_t read_index(I stored) {
  if constexpr (std::is_floating_point_v<I>) {
    const int32_t bits = bit_cast<int32_t>(stored);
    if (bits >= kLeastNormalBits && stored < 0x1p62f) return static_cast<int64_t>(stored);
    return bits & 0x7fffffff ? -1 : 0;
  } else {
    return stored;
  }
}

// The pixel, within its image, that a window offset names; negative if it is outside the window or the image.
TFLITE_OPS_PORTABLE int64_t pixel_of_offset(const Geometry& g, const Site& site, int64_t offset) {
  if (offset < 0 || offset >= window_cells(g)) return -1;
  const auto cell = static_cast<uint32_t>(offset);
  const auto width = static_cast<uint32_t>(g.x.kernel);
  const auto height = static_cast<uint32_t>(g.y.kernel);
  const int64_t z = position(g.z, site.z, cell / width / height);
  const int64_t y = position(g.y, site.y, cell / width % height);
  const int64_t x = position(g.x, site.x, cell % width);
  const bool real = z >= 0 && z < g.z.full && y >= 0 && y < g.y.full && x >= 0 && x < g.x.full;
  return real ? (z * g.y.full + y) * g.x.full + x : -1;
}

// The output element that an index names; negative if it names none.
TFLITE_OPS_PORTABLE int64_t unpool_target(const Geometry& g, const Site& site, int64_t channel,
                                          int64_t index) {
  if (g.window_index) {
    const int64_t pixel = pixel_of_offset(g, site, index);
    return pixel < 0 ? -1 : (site.image * full_pixels(g) + pixel) * g.channels + channel;
  }
  if (index < 0 || index >= index_count(g)) return -1;
  const int64_t start = (site.image - site.image % g.period) * full_pixels(g) * g.channels;
  return start + (g.channel_step ? index : index * g.channels + channel);
}

// The sum of overlapping values. Integers wrap around.
template <class T>
TFLITE_OPS_PORTABLE T add_values(T a, T b) {
  if constexpr (std::is_same_v<T, Half>) {
    return to_half(to_float(a) + to_float(b));
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  } else {
    return a + b;
  }
}

}  // namespace tflite_ops
