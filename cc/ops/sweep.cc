#include "ops/sweep.h"

#include <utility>

namespace tflite_ops {
namespace {

// Larger windows are rare, and take the scalar form.
constexpr int kMaxTaps = 512;

// Small images are walked together, up to this many pixels, so that they share the listing of taps.
constexpr int64_t kBatchPixels = 4096;

// Whether an earlier window on this axis has the same cell.
bool overlaps(const Axis& axis, int64_t window, int64_t tap) {
  return window > 0 && tap + axis.stride < axis.kernel;
}

struct TapList {
  int count = 0, merged = 0;
  Tap taps[kMaxTaps];

  void assign(const Geometry& g, const Site& site, bool merges) {
    count = merged = 0;
    for_each_real_tap(g, site, [&](int64_t offset, int64_t distance) {
      taps[count++] = {static_cast<ptrdiff_t>(distance * g.channels),
                       static_cast<int32_t>(g.window_index ? offset : distance * g.pixel_step)};
      if (!merges) return;
      const int64_t row = offset / g.x.kernel;
      if (overlaps(g.x, site.x, offset % g.x.kernel) || overlaps(g.y, site.y, row % g.y.kernel) ||
          overlaps(g.z, site.z, row / g.y.kernel)) {
        std::swap(taps[merged++], taps[count - 1]);
      }
    });
  }
};

// The windows that all have the same taps. When merging, the first differs: nothing lies before it.
Range alike_windows(const Axis& axis, bool merges) {
  const Range inner = inner_windows(axis);
  return {
      merges && axis.kernel > axis.stride ? lesser(greater<int64_t>(inner.begin, 1), inner.end) : inner.begin,
      inner.end};
}

bool vectors_lie_along_x(const Geometry& g) { return g.channels == 1 && g.x.stride <= 2; }

int64_t size(Range range) { return range.end - range.begin; }

bool contains(Range range, int64_t value) { return value >= range.begin && value < range.end; }

}  // namespace

Sweep::Sweep(const WindowPlan& plan, WindowKernelFor* Kernels::* kernel, Scalar* scalar_form)
    : geometry(plan.geometry), scalar(scalar_form) {
  const Geometry& g = geometry;
  const int bytes = lane_bytes(size_of(plan.pooled.type), size_of(plan.indices.type));
  // One vector that spills past a pixel's channels beats two of half the width.
  const int64_t fillable = vectors_lie_along_x(g) ? size(inner_windows(g.x)) : 2 * g.channels - 1;
  const Kernels& kernels = kernels_within(bytes * fillable);
  lanes = kernels.vector_bytes / bytes;
  const bool fits = index_count(g) <= INT32_MAX && window_cells(g) <= kMaxTaps;
  vectors = fits ? (kernels.*kernel)(plan.pooled.type, plan.indices.type) : nullptr;
}

// Serves blocks of windows that have the same taps: some rows of one slice by some columns, in some images.
class Sweep::Walk {
 public:
  Walk(const Sweep& sweep, const WindowData& data)
      : sweep_(sweep),
        g_(sweep.geometry),
        merges_(sweep.settings.writes == Writes::kMerge),
        zs_(alike_windows(g_.z, merges_)),
        ys_(alike_windows(g_.y, merges_)),
        xs_(alike_windows(g_.x, merges_)),
        run_(sweep.settings) {
    run_.data = data;
  }

  bool rows(Range rows) {
    const bool along_x = sweep_.vectors && vectors_lie_along_x(g_) && size(xs_) >= sweep_.lanes;
    const int64_t most_images =
        along_x ? greater<int64_t>(kBatchPixels / greater<int64_t>(full_pixels(g_), 1), 1) : 1;
    site_ = site_of_row(g_, rows.begin);
    for (row_ = rows.begin; row_ < rows.end;) {
      const bool image_starts = site_.z == 0 && site_.y == 0;
      if (image_starts) images_ = greater<int64_t>(lesser(most_images, (rows.end - row_) / image_rows_), 1);
      const int64_t count =
          along_x && contains(ys_, site_.y) ? lesser(ys_.end - site_.y, rows.end - row_) : 1;
      if (!(along_x ? rows_along_x(count) : row_along_channels())) return false;
      row_ += count, site_.y += count - 1;
      next_row(g_, site_);
      if (site_.z == 0 && site_.y == 0) row_ += (images_ - 1) * image_rows_, site_.image += images_ - 1;
    }
    return true;
  }

 private:
  // Groups are pixels. A vector that is wider than a pixel would spill out of the row at its last ones.
  bool row_along_channels() {
    const int64_t spilling = g_.channels < sweep_.lanes ? (sweep_.lanes - 1) / g_.channels : 0;
    set_steps(g_.x.stride, 1, 1, g_.channel_step);
    for (int64_t x = 0, end; x < g_.x.pooled; x = end) {
      end = contains(xs_, x) ? xs_.end : x + 1;
      const int64_t served = vectors(x, end - x - spilling, g_.channels);
      if (!scalars({0, 1}, {x + served, end})) return false;
    }
    return true;
  }

  // Groups are rows. An edge column uses one lane, and the rest spill into windows that are served later:
  // those of the same row on the left, and of the next row on the right.
  bool rows_along_x(int64_t count) {
    set_steps(g_.y.stride * g_.x.full, g_.x.pooled, 1, 0);
    for (int64_t x = xs_.end; x < g_.x.pooled; ++x) {
      if (!scalars({vectors(x, count - 1, 1), count}, {x, x + 1})) return false;
    }
    for (int64_t x = 0; x < xs_.begin; ++x) {
      if (!scalars({vectors(x, count, 1), count}, {x, x + 1})) return false;
    }
    set_steps(g_.y.stride * g_.x.full, g_.x.pooled, g_.x.stride, g_.x.stride * g_.pixel_step);
    return scalars({vectors(xs_.begin, count, size(xs_)), count}, xs_);
  }

  // The first two are in pixels, from one group to the next.
  void set_steps(int64_t full, int64_t pooled, int64_t lane, int64_t lane_code) {
    run_.full_step = static_cast<ptrdiff_t>(full * g_.channels),
    run_.pooled_step = static_cast<ptrdiff_t>(pooled * g_.channels);
    run_.lane_step = static_cast<int>(lane);
    if (!g_.window_index) run_.code_step = full * g_.pixel_step, run_.lane_code_step = lane_code;
  }

  // Returns how many of the groups it served: all or none.
  int64_t vectors(int64_t x, int64_t groups, int64_t lanes) {
    if (!sweep_.vectors || groups <= 0) return 0;
    const Site site = {site_.image, site_.z, site_.y, x};
    const bool whole = contains(zs_, site.z) && contains(ys_, site.y) && contains(xs_, x);
    TapList& list = whole ? inner_taps_ : edge_taps_;
    if (!whole || list.count == 0) list.assign(g_, site, merges_);
    if (list.count == 0) return 0;
    const int64_t origin = origin_pixel(g_, site);
    run_.taps = list.taps, run_.tap_count = list.count, run_.merged_taps = list.merged;
    run_.groups = groups, run_.lanes = lanes;
    for (int64_t i = 0; i < images_; ++i) {
      run_.full = static_cast<ptrdiff_t>(((site.image + i) * full_pixels(g_) + origin) * g_.channels);
      run_.pooled = static_cast<ptrdiff_t>(element(i, 0, x));
      if (!g_.window_index) run_.code = flat_index(g_, site.image + i, origin, 0);
      if (!sweep_.vectors(run_)) return 0;
    }
    return groups;
  }

  // Images and rows count from the current ones.
  int64_t element(int64_t image, int64_t row, int64_t x) const {
    return ((row_ + image * image_rows_ + row) * g_.x.pooled + x) * g_.channels;
  }

  bool scalars(Range rows, Range columns) const {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t x = columns.begin; x < columns.end; ++x) {
        for (int64_t i = 0; i < images_; ++i) {
          const Site site = {site_.image + i, site_.z, site_.y + row, x};
          if (!sweep_.scalar(sweep_, run_.data, site, element(i, row, x))) return false;
        }
      }
    }
    return true;
  }

  const Sweep& sweep_;
  const Geometry& g_;
  const bool merges_;
  const Range zs_, ys_, xs_;
  WindowRun run_;
  Site site_{};
  const int64_t image_rows_ = g_.z.pooled * g_.y.pooled;
  int64_t row_ = 0, images_ = 1;
  TapList inner_taps_, edge_taps_;
};

bool Sweep::run(const WindowData& data, Range rows) const {
  return size(rows) <= 0 || geometry.channels == 0 || Walk(*this, data).rows(rows);
}

}  // namespace tflite_ops
