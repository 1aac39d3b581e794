#include "ops/window/strips.h"

#include <algorithm>

#include "kernels/table.h"
#include "ops/window/places.h"

namespace tflite_ops {
namespace {

// Of the input, which the strips pass over in turn.
constexpr int64_t kChunkBytes = 12 << 10;
// A lone strip passes only once. It takes more at a time, and prefetches within that.
constexpr int64_t kLoneChunkBytes = 256 << 10;
constexpr int64_t kLoneAhead = 512;

// Planes with shorter rows, or with fewer that one call can serve, are quicker to transpose.
constexpr int64_t kLeastWidth = 3;
constexpr int64_t kLeastRows = 16;
// Without padding, 2x2 windows gain nothing from strips once a row fills this many vectors.
constexpr int64_t kMostPlainStrips = 2;

// Whether only a window's last tap can lie in the padding or, of three, its first too.
bool has_thin_padding(const Axis& axis) {
  return axis.pad <= axis.kernel - 2 && position(axis, axis.pooled - 1, axis.kernel - 2) < axis.full;
}

std::optional<StripWindow> window_of(const Geometry& g) {
  const auto suits = [&](const Axis& axis) {
    return axis.kernel == g.x.kernel && axis.stride == 2 && axis.dilation == 1 && has_thin_padding(axis);
  };
  if (!suits(g.x) || !suits(g.y) || inner_windows(g.z).size() < g.z.pooled) return std::nullopt;
  if (g.x.kernel == 2 && g.z.kernel <= 2) return g.z.kernel == 1 ? StripWindow::k2x2 : StripWindow::k2x2x2;
  if (g.x.kernel == 3 && g.z.kernel == 1) return StripWindow::k3x3;
  return std::nullopt;
}

}  // namespace

std::optional<Strips> Strips::of(const WindowPlan& plan, float index_bias) {
  const Geometry& g = plan.geometry;
  const std::optional<StripWindow> window = window_of(g);
  if (!window || g.channels != 1 || plan.full.type != Type::kFloat32 ||
      count_elements(plan.pooled.shape) == 0 || index_count(g) > INT32_MAX)
    return std::nullopt;
  if (g.x.pooled < kLeastWidth || regular_slices(g) * g.y.pooled < kLeastRows) return std::nullopt;
  // One vector that spills past a row beats two of half the width.
  const WindowKernels& kernels =
      window_kernels(std::max<int64_t>(2 * g.x.pooled - 1, kTwinLanes) * sizeof(float));
  const int64_t lanes = kernels.vector_bytes / sizeof(float);
  const bool is_plain = g.x.kernel == 2 && inner_windows(g.x).size() == g.x.pooled;
  if (is_plain && g.x.pooled > kMostPlainStrips * lanes) return std::nullopt;
  Strips strips;
  strips.geometry_ = g;
  strips.kernel_ = kernels.pool_by_strips(plan.indices.type, *window, false);
  if (!strips.kernel_) return std::nullopt;
  if (2 * g.x.pooled <= lanes) strips.twin_kernel_ = kernels.pool_by_strips(plan.indices.type, *window, true);

  const int64_t width = std::max(g.x.pooled, lanes);
  const int64_t overread = position(g.x, width - 1, g.x.kernel - 1) + 1 - g.x.full;
  strips.spilled_rows_ = std::max(ceil_div(overread, g.x.full), ceil_div(width - g.x.pooled, g.x.pooled));

  const Place row_step = origin_of(g, {0, 0, 1, 0}) - origin_of(g, {});
  const bool is_lone = g.x.pooled <= lanes;
  const int64_t chunk_bytes = is_lone ? kLoneChunkBytes : kChunkBytes;
  strips.chunk_rows_ = ceil_div(chunk_bytes / int64_t{sizeof(float)}, row_step.full * g.z.kernel);
  const int64_t layer = tap_distance(g, 1, 0, 0);
  strips.settings_ = {.slices = {.step = origin_of(g, site_of_row(g, g.y.pooled)) - origin_of(g, {})},
                      .rows = {.step = row_step},
                      .line = {.full = g.x.full, .code = g.window_index ? g.x.kernel : g.x.full},
                      .layer = {.full = layer, .code = g.window_index ? g.y.kernel * g.x.kernel : layer},
                      .width = g.x.pooled,
                      .column_code = g.window_index ? 0 : g.x.stride,
                      .ahead = is_lone ? kLoneAhead : strips.chunk_rows_ * row_step.full,
                      .pads_left = g.x.pad > 0,
                      .pads_right = position(g.x, g.x.pooled - 1, g.x.kernel - 1) >= g.x.full,
                      .index_bias = index_bias};
  return strips;
}

void Strips::run(const WindowData& data, Range rows, const Sweep& sweep) const {
  // A vector reads the cell before its row in place of the padding.
  int64_t row = std::min(rows.begin + settings_.pads_left, rows.end);
  sweep.run(data, {rows.begin, row});
  while (row < rows.end - spilled_rows_) row += run_chunk(data, {row, rows.end - spilled_rows_}, sweep);
  sweep.run(data, {row, rows.end});
}

// Serves some rows of the first slice, or some whole slices. Returns how many rows that makes.
int64_t Strips::run_chunk(const WindowData& data, Range rows, const Sweep& sweep) const {
  const Geometry& g = geometry_;
  const Site site = site_of_row(g, rows.begin);
  const int64_t regular_rows = regular_slices(g) * g.y.pooled;
  const int64_t most_rows = std::min({rows.size(), regular_rows - rows.begin % regular_rows, chunk_rows_});
  const int64_t slices = site.y == 0 ? most_rows / g.y.pooled : 0;
  const int64_t twins = twin_kernel_ ? slices / 2 : 0;
  StripRun run = settings_;
  run.data = data;
  run.start = origin_of(g, site);
  run.slices.count = twins > 0 ? twins : std::max<int64_t>(slices, 1);
  run.rows.count = std::min(most_rows, g.y.pooled - site.y);
  run.twin = run.slices.step * twins;
  run.pads_top = position(g.y, site.y) < 0;
  run.last_line = (g.y.full - 1 - position(g.y, site.y)) * g.x.full;
  const int64_t count = run.slices.count * run.rows.count * (twins > 0 ? 2 : 1);
  if (!(twins > 0 ? twin_kernel_ : kernel_)(run)) {
    sweep.run(data, {rows.begin, rows.begin + count});
  } else if (twins > 0) {
    // The first half of the slices may have spilled into the second.
    const int64_t middle = rows.begin + count / 2;
    sweep.run(data, {middle, middle + ceil_div(kTwinLanes / 2 - g.x.pooled, g.x.pooled)});
  }
  return count;
}

}  // namespace tflite_ops
