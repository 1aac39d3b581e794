// How pool and unpool deal windows out to threads, so that a warp's accesses are wide and side by side.
#pragma once

#include "cuda/grid.h"
#include "cuda/pack.h"

namespace tflite_ops::cuda {

// How many windows on each axis get threads.
struct WindowCounts {
  int64_t z, y, x;
};

inline WindowCounts pooled_counts(const Geometry& g) { return {g.z.pooled, g.y.pooled, g.x.pooled}; }

// A thread takes `Lanes` neighbours in the pooled tensor: channels of one window or, with `Row`, windows of
// one row. If `Halved` is not 0, windows are two real cells on that many inner axes, and their loop unrolls.
template <int Lanes, int Halved = 0, bool Row = false>
class Windows {
 public:
  static constexpr int kLanes = Lanes;
  // How many cells of each window one access to the full tensor holds. Their codes are consecutive.
  static constexpr int kCells = Row ? 2 : 1;
  // A cell's index less that of its window's origin.
  using Code = std::conditional_t<Halved != 0, int32_t, int64_t>;

  struct Share {
    Site site;
    bool exists;           // False beyond the pooled tensor.
    int64_t pooled, full;  // The first lane's element, and that of its window's origin.
    int64_t origin_index;  // The first lane's.
  };

  Windows(const Geometry& g, const WindowCounts& counts)
      : g_(g),
        grid_(g, counts.z, counts.y, Row ? counts.x / Lanes : counts.x, Row ? 1 : g.channels / Lanes),
        lane_step_(g.window_index ? 0 : (Row ? kCells : g.channel_step)) {}

  int64_t threads() const { return grid_.count(); }

  __device__ Share share(int64_t thread) const {
    Place place = grid_.locate<!Row>(thread);
    (Row ? place.site.x : place.channel) *= Lanes;
    const Site& site = place.site;
    const int64_t origin = origin_pixel(g_, site);
    return {site, Halved || (site.z < g_.z.pooled && site.y < g_.y.pooled && site.x < g_.x.pooled),
            Halved ? thread * Lanes : pooled_element(g_, site) + place.channel,
            (site.image * full_pixels(g_) + origin) * channels() + place.channel,
            g_.window_index ? 0 : grid_.flat(g_, site.image, origin, place.channel)};
  }

  __device__ int64_t origin_index(const Share& share, int lane) const {
    return share.origin_index + lane * lane_step_;
  }

  // Calls `visit(element of the full tensor, code of the first cell)` for each access, in row-major order.
  template <class Visit>
  __device__ void for_each_access(const Share& share, Visit visit) const {
    const auto tap = [&](int64_t offset, int64_t distance) {
      visit(share.full + distance * channels(),
            static_cast<Code>(g_.window_index ? offset : distance * g_.pixel_step));
    };
    if constexpr (Halved != 0) {
#pragma unroll
      for (int cell = 0; cell < 1 << Halved; cell += kCells)
        tap(cell, (cell / 4 * g_.y.full + cell / 2 % 2) * g_.x.full + cell % 2);
    } else {
      for_each_real_tap(g_, share.site, tap);
    }
  }

 private:
  __device__ int64_t channels() const { return Row ? 1 : g_.channels; }

  Geometry g_;
  Grid grid_;
  int64_t lane_step_;
};

// The `Halved` that fits a geometry, or 0.
inline int halved_axes(const Geometry& g, const WindowCounts& counts) {
  const auto cuts = [](const Axis& axis, int64_t count, int64_t cells) {
    return axis.kernel == cells && axis.stride == cells && axis.dilation == 1 && axis.pad == 0 &&
           count == axis.pooled && count * cells <= axis.full;
  };
  const int axes = g.z.kernel > 1 ? 3 : g.y.kernel > 1 ? 2 : 1;
  const bool halves = cuts(g.z, counts.z, axes > 2 ? 2 : 1) && cuts(g.y, counts.y, axes > 1 ? 2 : 1) &&
                      cuts(g.x, counts.x, 2);
  return halves && tap_distance(g, axes > 2, axes > 1, 1) * g.pixel_step <= INT32_MAX ? axes : 0;
}

template <int Lanes, bool Row, class Visit>
void with_halving_windows(const Geometry& g, const WindowCounts& counts, int axes, Visit visit) {
  if (axes == 1) return visit(Windows<Lanes, 1, Row>(g, counts));
  if (axes == 2) return visit(Windows<Lanes, 2, Row>(g, counts));
  visit(Windows<Lanes, 3, Row>(g, counts));
}

// Calls `visit` with the fastest `Windows` that fits. `aligned` says whether all arrays allow wide accesses.
template <class T, class Visit>
void with_windows(const Geometry& g, const WindowCounts& counts, bool aligned, Visit visit) {
  if constexpr (kHasWideKernels<T>) {
    constexpr int kLanes = kWideLanes<T>;
    const int halved = halved_axes(g, counts);
    if (aligned && g.channels % kLanes == 0) {
      return halved ? with_halving_windows<kLanes, false>(g, counts, halved, visit)
                    : visit(Windows<kLanes>(g, counts));
    }
    if (aligned && halved && g.channels == 1 && g.x.full % kLanes == 0 && g.x.full == 2 * counts.x)
      return with_halving_windows<kLanes / 2, true>(g, counts, halved, visit);
  }
  visit(Windows<1>(g, counts));
}

}  // namespace tflite_ops::cuda
