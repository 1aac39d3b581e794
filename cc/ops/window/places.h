// Where rows of windows lie, for the kernels that step through them on their own.
#pragma once

#include "kernels/window/geometry.h"
#include "kernels/window/kernels.h"

namespace tflite_ops {

inline Place operator-(Place a, Place b) { return {a.full - b.full, a.pooled - b.pooled, a.code - b.code}; }
inline Place operator*(Place a, int64_t n) { return {a.full * n, a.pooled * n, a.code * n}; }
inline bool operator==(Place a, Place b) {
  return a.full == b.full && a.pooled == b.pooled && a.code == b.code;
}

// Of the first window in the site's row.
inline Place origin_of(const Geometry& g, const Site& site) {
  const int64_t pixel = origin_pixel(g, site);
  return {.full = (site.image * full_pixels(g) + pixel) * g.channels,
          .pooled = ((site.image * g.z.pooled + site.z) * g.y.pooled + site.y) * g.x.pooled * g.channels,
          .code = g.window_index ? 0 : flat_index(g, site.image, pixel, 0)};
}

// How many slices in a row lie at equal steps, as their indices do. A slice is an image's plane at one z.
inline int64_t regular_slices(const Geometry& g) {
  return g.z.full > 1 ? g.z.pooled : g.period > 1 ? g.period : g.images;
}

}  // namespace tflite_ops
