// One description of where windows lie and how their cells are numbered, for pool and unpool alike.
#pragma once

#include "base/portable.h"

namespace tflite_ops {

struct Axis {
  int64_t full = 1;    // The size before pooling, and after unpooling.
  int64_t pooled = 1;  // The number of windows.
  int64_t kernel = 1, stride = 1, dilation = 1;
  int64_t pad = 0;  // In front.
};

// Tensors are [images][z][y][x][channels]. Missing axes have size 1, and a channels-first tensor is
// batch x channels images of one channel.
struct Geometry {
  int64_t images = 0, channels = 1;
  Axis z, y, x;

  // An index is either an offset in its window, or what `flat_index` gives.
  bool window_index = true;
  int64_t period = 1;  // How many images one flat numbering runs through.
  int64_t pixel_step = 1, channel_step = 0;
};

// A window's place in the pooled tensor.
struct Site {
  int64_t image, z, y, x;
};

TFLITE_OPS_PORTABLE int64_t full_pixels(const Geometry& g) { return g.z.full * g.y.full * g.x.full; }
TFLITE_OPS_PORTABLE int64_t pooled_rows(const Geometry& g) { return g.images * g.z.pooled * g.y.pooled; }
TFLITE_OPS_PORTABLE int64_t window_cells(const Geometry& g) { return g.z.kernel * g.y.kernel * g.x.kernel; }

TFLITE_OPS_PORTABLE Site site_of_row(const Geometry& g, int64_t row) {
  const int64_t slice = row / g.y.pooled;
  return {slice / g.z.pooled, slice % g.z.pooled, row % g.y.pooled, 0};
}

TFLITE_OPS_PORTABLE void next_row(const Geometry& g, Site& site) {
  if (++site.y < g.y.pooled) return;
  site.y = 0;
  if (++site.z < g.z.pooled) return;
  site.z = 0;
  ++site.image;
}

// Where tap `tap` of window `window` lies, which may be in the padding.
TFLITE_OPS_PORTABLE int64_t position(const Axis& axis, int64_t window, int64_t tap = 0) {
  return window * axis.stride - axis.pad + tap * axis.dilation;
}

// The taps of a window that lie on real cells.
TFLITE_OPS_PORTABLE Range real_taps(const Axis& axis, int64_t window) {
  int64_t before = -position(axis, window);
  int64_t after = axis.full + before;
  if (axis.dilation != 1) {
    before = ceil_div(before, axis.dilation);
    after = ceil_div(after, axis.dilation);
  }
  return {greater<int64_t>(before, 0), lesser(after, axis.kernel)};
}

// The windows that have no tap in the padding.
TFLITE_OPS_PORTABLE Range inner_windows(const Axis& axis) {
  const int64_t begin = lesser(ceil_div(axis.pad, axis.stride), axis.pooled);
  const int64_t end = floor_div(axis.full - 1 - position(axis, 0, axis.kernel - 1), axis.stride) + 1;
  return {begin, greater(begin, lesser(end, axis.pooled))};
}

// The pixel, counted within its image, at a window's origin.
TFLITE_OPS_PORTABLE int64_t origin_pixel(const Geometry& g, const Site& site) {
  return (position(g.z, site.z) * g.y.full + position(g.y, site.y)) * g.x.full + position(g.x, site.x);
}

// How many pixels a tap lies after its window's origin.
TFLITE_OPS_PORTABLE int64_t tap_distance(const Geometry& g, int64_t z, int64_t y, int64_t x) {
  return (z * g.z.dilation * g.y.full + y * g.y.dilation) * g.x.full + x * g.x.dilation;
}

TFLITE_OPS_PORTABLE int64_t flat_index(const Geometry& g, int64_t image, int64_t pixel, int64_t channel) {
  if (g.period > 1) pixel += image % g.period * full_pixels(g);
  return pixel * g.pixel_step + channel * g.channel_step;
}

// How many different indices there are.
TFLITE_OPS_PORTABLE int64_t index_count(const Geometry& g) {
  return g.window_index ? window_cells(g) : g.period * full_pixels(g) * g.pixel_step;
}

// Calls `visit(window offset, distance from the origin)` for each real cell of a window, in row-major order.
template <class Visit>
TFLITE_OPS_PORTABLE void for_each_real_tap(const Geometry& g, const Site& site, Visit visit) {
  const Range zs = real_taps(g.z, site.z);
  const Range ys = real_taps(g.y, site.y);
  const Range xs = real_taps(g.x, site.x);
  for (int64_t z = zs.begin; z < zs.end; ++z) {
    for (int64_t y = ys.begin; y < ys.end; ++y) {
      for (int64_t x = xs.begin; x < xs.end; ++x) {
        visit((z * g.y.kernel + y) * g.x.kernel + x, tap_distance(g, z, y, x));
      }
    }
  }
}

}  // namespace tflite_ops
