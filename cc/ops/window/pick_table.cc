#include "ops/window/pick_table.h"

#include <algorithm>
#include <cstring>

#include "kernels/table.h"
#include "ops/window/places.h"
#include "ops/window/sweep.h"

namespace tflite_ops {
namespace {

constexpr int kMostCells = 32;  // Of a window.
constexpr size_t kMostPieces = 64;
constexpr int64_t kLeastLanes = 6;  // That a piece uses, on average.

// Slices with shorter rows and no more results than this are not cut into rows.
constexpr int64_t kShortRow = 12;
constexpr int64_t kSmallSlice = 256;
// They share a strip up to about this many results, so that its last piece matters little.
constexpr int64_t kStripResults = 16;

constexpr int64_t kRowsInAPair = 4;
constexpr int64_t kChunkBytes = 48 << 10;  // Of the input, which the pieces pass over in turn.
constexpr int64_t kShortLoop = 4;

}  // namespace

class PickTable::Builder {
 public:
  explicit Builder(PickTable& table)
      : table_(table), g_(table.geometry_), lines_(table.settings_.lines), taps_(table.settings_.taps) {}

  bool add_slices() {
    const int64_t slice = g_.y.pooled * g_.x.pooled * g_.channels;
    int64_t count = ceil_div(kStripResults, slice);
    while (regular_slices(g_) % count != 0) --count;
    table_.strip_rows_ = count * g_.y.pooled;
    return add_band({0, 1});
  }

  bool add_rows() {
    table_.strip_rows_ = 1;
    const Range inner = inner_windows(g_.y);
    for (int64_t y = 0; y < g_.y.pooled; y = table_.bands_.back().rows.end) {
      if (!add_band({y, inner.contains(y) ? inner.end : y + 1})) return false;
    }
    return true;
  }

 private:
  // The cells of one result's window. A tap in the padding takes the nearest real cell again, which cannot
  // win twice.
  struct Lane {
    Place cells[kMostCells];
  };

  static int64_t real_tap(const Axis& axis, int64_t window, int64_t tap) {
    const Range taps = real_taps(axis, window);
    return std::clamp(tap, taps.begin, taps.end - 1);
  }

  Lane lane_of(int64_t result) const {
    const int64_t channel = result % g_.channels;
    Site site = site_of_row(g_, result / g_.channels / g_.x.pooled);
    site.x = result / g_.channels % g_.x.pooled;
    Lane lane;
    Place* cell = lane.cells;
    for (int64_t z = 0; z < g_.z.kernel; ++z) {
      for (int64_t line = 0; line < g_.y.kernel; ++line) {
        const int64_t y = real_tap(g_.y, site.y, line);
        for (int64_t tap = 0; tap < g_.x.kernel; ++tap) {
          const int64_t x = real_tap(g_.x, site.x, tap);
          const int64_t pixel = origin_pixel(g_, site) + tap_distance(g_, z, y, x);
          *cell++ = {.full = (site.image * full_pixels(g_) + pixel) * g_.channels + channel,
                     .pooled = result,
                     .code = g_.window_index ? (z * g_.y.kernel + y) * g_.x.kernel + x
                                             : flat_index(g_, site.image, pixel, channel)};
        }
      }
    }
    return lane;
  }

  // Lists the pieces of the band's first strip.
  bool add_band(Range rows) {
    const int64_t row = g_.x.pooled * g_.channels;
    const Range results = {rows.begin * row, (rows.begin + table_.strip_rows_) * row};
    const int64_t full_row = g_.x.full * g_.channels;
    const int64_t first = lane_of(results.begin).cells[0].full / full_row * full_row;
    int64_t last = 0;
    for (int64_t at = results.begin; at < results.end; at += row)
      last = std::max(last, lane_of(at).cells[lines_ * taps_ - 1].full);
    end_ = round_up(last + 1, full_row);
    if (end_ - first < kPickLanes) return false;
    origin_ = origin_of(g_, site_of_row(g_, rows.begin));
    std::vector<Piece>& pieces = table_.bands_.emplace_back(Band{rows}).pieces;
    for (int64_t next = results.begin; next < results.end;) {
      Lane lanes[kPickLanes];
      int count = static_cast<int>(std::min<int64_t>(kPickLanes, results.end - next));
      for (int i = 0; i < count; ++i) lanes[i] = lane_of(next + i);
      // Pieces of whole pixels are alike.
      count -= static_cast<int>(count % g_.channels);
      while (count > 0 && !add_piece(lanes, count, pieces)) count -= static_cast<int>(g_.channels);
      if (count == 0 || table_.loads_.size() > kMostPieces * 2 * lines_) return false;
      next += count;
    }
    int64_t vectors = 0;
    for (const Piece& piece : pieces) vectors += piece.along.count;
    if (results.size() < vectors * std::max(kLeastLanes, g_.channels + g_.channels / 2)) return false;
    // The processor's prefetching can follow the longest pass, and the others then find their cells in the
    // cache.
    std::iter_swap(pieces.begin(), std::ranges::max_element(
                                       pieces, {}, [](const Piece& piece) { return piece.along.count; }));
    return true;
  }

  // The first cell of a line from `least` on that some lane needs.
  int64_t first_needed(const Lane* lanes, int count, int line, int64_t least) const {
    int64_t first = INT64_MAX;
    for (int i = 0; i < count; ++i) {
      for (int tap = 0; tap < taps_; ++tap) {
        const int64_t cell = lanes[i].cells[line * taps_ + tap].full;
        if (cell >= least) first = std::min(first, cell);
      }
    }
    return first;
  }

  // False if two vectors cannot hold all that these lanes need of some line.
  bool add_piece(const Lane* lanes, int count, std::vector<Piece>& pieces) {
    const Place start = lanes[0].cells[0];
    std::vector<int64_t> loads;
    std::vector<Picks> picks(lines_ * taps_);
    for (int line = 0; line < lines_; ++line) {
      const int64_t a = std::min(first_needed(lanes, count, line, 0), end_ - kPickLanes);
      const int64_t rest = first_needed(lanes, count, line, a + kPickLanes);
      const int64_t b = rest == INT64_MAX ? a : std::min(rest, end_ - kPickLanes);
      if (first_needed(lanes, count, line, b + kPickLanes) != INT64_MAX) return false;
      loads.insert(loads.end(), {a - start.full, b - start.full});
      for (int tap = line * taps_; tap < (line + 1) * taps_; ++tap) {
        for (int i = 0; i < kPickLanes; ++i) {
          const Place cell = lanes[std::min(i, count - 1)].cells[tap];
          picks[tap].lanes[i] =
              static_cast<int32_t>(cell.full < a + kPickLanes ? cell.full - a : cell.full - b + kPickLanes);
          picks[tap].codes[i] = static_cast<int32_t>(cell.code - start.code);
        }
      }
    }
    const Piece piece = {
        .lanes = count, .number = table_.loads_.size() / loads.size(), .start = start - origin_};
    if (!pieces.empty() && pieces.back().lanes == count &&
        std::equal(loads.begin(), loads.end(), table_.loads_.end() - std::ssize(loads)) &&
        std::memcmp(picks.data(), &table_.picks_.back() + 1 - picks.size(), picks.size() * sizeof(Picks)) ==
            0) {
      Piece& like = pieces.back();
      if (like.along.count == 1) like.along.step = piece.start - like.start;
      if (piece.start == latest_ + like.along.step) {
        latest_ = piece.start;
        ++like.along.count;
        return true;
      }
    }
    latest_ = piece.start;
    pieces.push_back(piece);
    table_.loads_.insert(table_.loads_.end(), loads.begin(), loads.end());
    table_.picks_.insert(table_.picks_.end(), picks.begin(), picks.end());
    return true;
  }

  PickTable& table_;
  const Geometry& g_;
  const int lines_, taps_;
  Place origin_{}, latest_{};
  int64_t end_ = 0;  // Of the input that the strip may read.
};

std::optional<PickTable> PickTable::of(const WindowPlan& plan, float index_bias) {
  const Geometry& g = plan.geometry;
  if (plan.full.type != Type::kFloat32 || count_elements(plan.pooled.shape) == 0 ||
      window_cells(g) > kMostCells || g.channels > kPickLanes / 2 || index_count(g) > INT32_MAX ||
      inner_windows(g.z).size() < g.z.pooled)
    return std::nullopt;
  // Long rows with no padding already fill the vectors that lie along them.
  if (vectors_lie_along_x(g) && g.x.pooled > kPickLanes && inner_windows(g.x).size() == g.x.pooled)
    return std::nullopt;
  // One pair of vectors may hold all the rows of a window.
  const bool is_one_line = g.z.kernel == 1 && g.y.dilation == 1 && g.y.kernel <= kRowsInAPair &&
                           kRowsInAPair * g.x.full * g.channels <= 2 * kPickLanes;
  const auto taps = static_cast<int>(is_one_line ? window_cells(g) : g.x.kernel);
  const auto lines = static_cast<int>(window_cells(g) / taps);
  PickTable table;
  table.geometry_ = g;
  table.settings_ = {.lines = lines,
                     .taps = taps,
                     .prefetches = count_bytes(plan.full) >= profile().caches.stream_bytes,
                     .index_bias = index_bias};
  table.kernel_ = window_kernels().pool_by_picks(plan.indices.type, lines, taps);
  if (!table.kernel_) return std::nullopt;
  const int64_t row = g.x.pooled * g.channels;
  const bool is_small = row < kShortRow && row * g.y.pooled <= kSmallSlice;
  if (is_small && window_cells(g) > kPickLanes) return std::nullopt;
  if (!(is_small ? Builder(table).add_slices() : Builder(table).add_rows())) return std::nullopt;
  return table;
}

// Each piece makes its own pass over a chunk, which is either some rows of a slice, or whole blocks. A block
// is a slice or, if that is larger, a strip.
bool PickTable::run(const WindowData& data, Range rows) const {
  const Geometry& g = geometry_;
  const int64_t block_rows = std::max(strip_rows_, g.y.pooled);
  const int64_t regular_rows = regular_slices(g) * g.y.pooled;
  const Place row_step = origin_of(g, {0, 0, 1, 0}) - origin_of(g, {});
  const Place block_step = origin_of(g, site_of_row(g, block_rows)) - origin_of(g, {});
  const int64_t chunk_rows = ceil_div(kChunkBytes / int64_t{sizeof(float)}, row_step.full * g.z.kernel);
  const int64_t chunk_blocks = std::max<int64_t>(chunk_rows / block_rows, strip_rows_ > 1);
  PickRun run = settings_;
  run.data = data;
  for (int64_t row = rows.begin, count; row < rows.end; row += count) {
    const Site site = site_of_row(g, row);
    const int64_t left = std::min(rows.end - row, regular_rows - row % regular_rows);
    const int64_t blocks = site.y == 0 ? std::min(left / block_rows, chunk_blocks) : 0;
    count = blocks > 0 ? blocks * block_rows : std::min({left, g.y.pooled - site.y, chunk_rows});
    for (const Band& band : bands_) {
      const Range ys = {std::max(band.rows.begin, site.y), std::min(band.rows.end, site.y + count)};
      if (ys.size() <= 0) continue;
      const Place origin = origin_of(g, {site.image, site.z, ys.begin, 0});
      for (const Piece& piece : band.pieces) {
        run.start = origin + piece.start;
        if (!run_piece(piece, run, {std::max<int64_t>(blocks, 1), block_step}, {ys.size(), row_step}))
          return false;
      }
    }
  }
  return true;
}

bool PickTable::run_piece(const Piece& piece, PickRun& run, Repeat blocks, Repeat rows) const {
  run.lanes = piece.lanes;
  run.loads = &loads_[piece.number * 2 * run.lines];
  run.picks = &picks_[piece.number * run.lines * run.taps];
  run.outer = rows;
  run.inner = piece.along;
  // The kernel takes two of the three loops. It gets those that repeat, with a long one inside.
  if (run.inner.count == 1) std::swap(run.inner, run.outer);
  if (run.outer.count == 1) std::swap(run.outer, blocks);
  if (run.inner.count < std::min(kShortLoop, run.outer.count)) std::swap(run.inner, run.outer);
  for (int64_t i = 0; i < blocks.count; ++i, run.start = run.start + blocks.step) {
    if (!kernel_(run)) return false;
  }
  return true;
}

}  // namespace tflite_ops
