#include "ops/sweep.h"

namespace tflite_ops {
namespace {

// Larger windows are rare, and take the scalar form.
constexpr int kMaxTaps = 512;

struct TapList {
  int count = 0;
  Tap taps[kMaxTaps];

  void assign(const Geometry& g, const Site& site) {
    count = 0;
    for_each_real_tap(g, site, [&](int64_t offset, int64_t distance) {
      taps[count++] = {static_cast<ptrdiff_t>(distance * g.channels),
                       static_cast<int32_t>(g.window_index ? offset : distance * g.pixel_step)};
    });
  }
};

bool vectors_lie_along_x(const Geometry& g) { return g.channels == 1 && g.x.stride <= 2; }

bool contains(Range range, int64_t value) { return value >= range.begin && value < range.end; }

}  // namespace

Sweep::Sweep(const WindowPlan& plan, WindowKernelFor* Kernels::* kernel, Scalar* scalar_form)
    : geometry(plan.geometry), scalar(scalar_form) {
  const Geometry& g = geometry;
  const Range inner = inner_windows(g.x);
  const int bytes = lane_bytes(size_of(plan.pooled.type), size_of(plan.indices.type));
  // One vector that spills past a pixel's channels beats two of half the width.
  const Kernels& kernels =
      kernels_within(bytes * (vectors_lie_along_x(g) ? inner.end - inner.begin : 2 * g.channels - 1));
  lanes = kernels.vector_bytes / bytes;
  const bool codes_fit = index_count(g) <= INT32_MAX;
  vectors = codes_fit && window_cells(g) <= kMaxTaps ? (kernels.*kernel)(plan.pooled.type, plan.indices.type)
                                                     : nullptr;

  if (!g.window_index)
    settings.code_step = g.x.stride * g.pixel_step, settings.lane_code_step = g.channel_step;
  settings.full_step = static_cast<ptrdiff_t>(g.x.stride * g.channels);
  settings.groups = 1, settings.lanes = g.channels, settings.lane_step = 1;
  if (vectors_lie_along_x(g))
    settings.lane_step = static_cast<int>(g.x.stride), settings.lane_code_step = settings.code_step;
}

bool Sweep::run(const WindowData& data, Range rows) const {
  const Geometry& g = geometry;
  if (rows.begin >= rows.end || g.channels == 0) return true;
  const Range zs = inner_windows(g.z), ys = inner_windows(g.y), xs = inner_windows(g.x);
  const bool along_x = vectors_lie_along_x(g);
  // A vector that is wider than a pixel would spill out of the row at its last pixels.
  const int64_t spilling = along_x ? 0 : (lanes - 1) / g.channels;
  TapList inner_taps, edge_taps;
  WindowRun run = settings;
  run.data = data;

  // Returns how many of the pixels from `site` on the vectors served.
  const auto serve = [&](const Site& site, int64_t pooled, int64_t pixels) -> int64_t {
    if (!vectors || pixels * g.channels < lanes) return 0;
    const bool whole = contains(zs, site.z) && contains(ys, site.y) && contains(xs, site.x);
    TapList& list = whole ? inner_taps : edge_taps;
    if (!whole || list.count == 0) list.assign(g, site);
    if (list.count == 0) return 0;
    const int64_t origin = origin_pixel(g, site);
    run.taps = list.taps, run.tap_count = list.count;
    run.full = static_cast<ptrdiff_t>((site.image * full_pixels(g) + origin) * g.channels);
    run.pooled = static_cast<ptrdiff_t>(pooled);
    if (!g.window_index) run.code = flat_index(g, site.image, origin, 0);
    (along_x ? run.lanes : run.groups) = pixels - spilling;
    return vectors(run) ? pixels - spilling : 0;
  };

  Site site = site_of_row(g, rows.begin);
  for (int64_t row = rows.begin; row < rows.end; ++row, next_row(g, site)) {
    const auto element = [&] { return (row * g.x.pooled + site.x) * g.channels; };
    for (site.x = 0; site.x < g.x.pooled;) {
      const int64_t end = contains(xs, site.x) ? xs.end : site.x + 1;
      for (site.x += serve(site, element(), end - site.x); site.x < end; ++site.x) {
        if (!scalar(*this, data, site, element())) return false;
      }
    }
  }
  return true;
}

}  // namespace tflite_ops
