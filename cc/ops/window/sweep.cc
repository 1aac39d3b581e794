#include "ops/window/sweep.h"

#include <utility>

#include "kernels/table.h"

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
    count = 0;
    merged = 0;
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
  Range alike = inner_windows(axis);
  if (merges && axis.kernel > axis.stride) alike.begin = lesser(greater<int64_t>(alike.begin, 1), alike.end);
  return alike;
}

}  // namespace

Sweep::Sweep(const WindowPlan& plan, WindowKernelFor* WindowKernels::* kernel, Scalar* scalar_form)
    : geometry(plan.geometry), scalar(scalar_form) {
  const Geometry& g = geometry;
  const int bytes = lane_bytes(size_of(plan.pooled.type), size_of(plan.indices.type));
  // One vector that spills past a pixel's channels beats two of half the width.
  const int64_t fillable = vectors_lie_along_x(g) ? inner_windows(g.x).size() : 2 * g.channels - 1;
  const WindowKernels& kernels = window_kernels(bytes * fillable);
  lanes = kernels.vector_bytes / bytes;
  const bool fits = index_count(g) <= INT32_MAX && window_cells(g) <= kMaxTaps;
  vectors = fits ? (kernels.*kernel)(plan.pooled.type, plan.indices.type) : nullptr;
}

// Serves blocks of windows that have the same taps: some rows of one slice by some columns, in some images.
//
// A vector with lanes to spare spills wrong results into the windows that follow. So the order matters: each
// window is served after any that can spill into it, and the last ones, which nothing follows, by scalars.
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
    const bool along_x = sweep_.vectors && vectors_lie_along_x(g_) && xs_.size() >= sweep_.lanes;
    const int64_t most_images =
        along_x ? greater<int64_t>(kBatchPixels / greater<int64_t>(full_pixels(g_), 1), 1) : 1;
    site_ = site_of_row(g_, rows.begin);
    for (row_ = rows.begin; row_ < rows.end;) {
      const bool image_starts = site_.z == 0 && site_.y == 0;
      if (image_starts) images_ = greater<int64_t>(lesser(most_images, (rows.end - row_) / image_rows_), 1);
      const int64_t count = along_x && ys_.contains(site_.y) ? lesser(ys_.end - site_.y, rows.end - row_) : 1;
      if (!(along_x ? rows_along_x(count) : row_along_channels(rows))) return false;
      advance(count);
    }
    return true;
  }

 private:
  // Moves past `count` rows and, at the end of an image, past the images that were served with it.
  void advance(int64_t count) {
    row_ += count;
    site_.y += count - 1;
    next_row(g_, site_);
    if (site_.z != 0 || site_.y != 0) return;
    row_ += (images_ - 1) * image_rows_;
    site_.image += images_ - 1;
  }

  // Groups are pixels. A vector that is wider than a pixel would spill out of the row at its last ones.
  bool row_along_channels(Range rows) {
    const bool is_followed = sweep_.may_spill_across_rows && row_ + 1 < rows.end &&
                             ys_.contains(site_.y + 1) &&
                             lesser(g_.x.pooled, g_.x.full) * g_.channels >= sweep_.lanes;
    const int64_t spilling =
        g_.channels < sweep_.lanes && !is_followed ? (sweep_.lanes - 1) / g_.channels : 0;
    set_steps({.full = g_.x.stride, .pooled = 1, .lane = 1, .lane_code = g_.channel_step});
    for (int64_t x = 0, end; x < g_.x.pooled; x = end) {
      end = xs_.contains(x) ? xs_.end : x + 1;
      const int64_t served = vectors(x, end - x - spilling, g_.channels);
      if (!scalars({0, 1}, {x + served, end})) return false;
    }
    return true;
  }

  // Groups are rows. An edge column uses one lane, and the rest spill into windows that are served later:
  // those of the same row on the left, and of the next row on the right.
  bool rows_along_x(int64_t count) {
    const int64_t row_step = g_.y.stride * g_.x.full;
    set_steps({.full = row_step, .pooled = g_.x.pooled, .lane = 1, .lane_code = 0});
    for (int64_t x = xs_.end; x < g_.x.pooled; ++x) {
      const int64_t served = vectors(x, count - 1, 1);
      if (!scalars({served, count}, {x, x + 1})) return false;
    }
    for (int64_t x = 0; x < xs_.begin; ++x) {
      const int64_t served = vectors(x, count, 1);
      if (!scalars({served, count}, {x, x + 1})) return false;
    }
    set_steps({.full = row_step,
               .pooled = g_.x.pooled,
               .lane = g_.x.stride,
               .lane_code = g_.x.stride * g_.pixel_step});
    const int64_t served = vectors(xs_.begin, count, xs_.size());
    return scalars({served, count}, xs_);
  }

  struct Steps {
    int64_t full, pooled;     // In pixels, from one group to the next.
    int64_t lane, lane_code;  // From one lane's window to the next's: in elements, and in flat indices.
  };

  void set_steps(const Steps& steps) {
    run_.full_step = static_cast<ptrdiff_t>(steps.full * g_.channels);
    run_.pooled_step = static_cast<ptrdiff_t>(steps.pooled * g_.channels);
    run_.lane_step = static_cast<int>(steps.lane);
    if (g_.window_index) return;
    run_.code_step = steps.full * g_.pixel_step;
    run_.lane_code_step = steps.lane_code;
  }

  // Returns how many of the groups it served: all or none.
  int64_t vectors(int64_t x, int64_t groups, int64_t lanes) {
    if (!sweep_.vectors || groups <= 0) return 0;
    const Site site = {site_.image, site_.z, site_.y, x};
    const bool whole = zs_.contains(site.z) && ys_.contains(site.y) && xs_.contains(x);
    TapList& list = whole ? inner_taps_ : edge_taps_;
    if (!whole || list.count == 0) list.assign(g_, site, merges_);
    if (list.count == 0) return 0;
    const int64_t origin = origin_pixel(g_, site);
    run_.taps = list.taps;
    run_.tap_count = list.count;
    run_.merged_taps = list.merged;
    run_.groups = groups;
    run_.lanes = lanes;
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
  return rows.size() <= 0 || geometry.channels == 0 || Walk(*this, data).rows(rows);
}

}  // namespace tflite_ops
