#include "ops/window/scatter.h"

#include <algorithm>
#include <cstring>

#include "base/buffer.h"
#include "kernels/table.h"
#include "kernels/window/element.h"

namespace tflite_ops {
namespace {

// The fill runs only this far ahead of the values, so that they land on lines that are still in the cache.
constexpr int64_t kFillAhead = 4096;
// Vectors fill a little at a time, and so start with a shorter lead.
constexpr int64_t kLeastFillAhead = 1024;

// Periods of images with fewer values share a call of the vector kernel.
constexpr int64_t kLeastStretch = 512;
// Its table has at least this many entries, so that it seldom starts over.
constexpr int64_t kLeastCycle = 256;
// It also has an entry for each channel, and the plan keeps it.
constexpr int64_t kMostListedChannels = 1 << 14;

// Smaller outputs are not worth another thread.
constexpr int64_t kLeastShare = 1 << 16;

// Where a window's first or last tap lies, or the real cell that is nearest.
int64_t end_of_window(const Axis& axis, int64_t window, bool last) {
  return std::clamp<int64_t>(position(axis, window, last ? axis.kernel - 1 : 0), 0, axis.full - 1);
}

// The output's elements from the first row that a row of windows touches to the last.
Range rows_reached(const Geometry& g, const Site& site) {
  const auto row = [&](bool last) {
    return (site.image * g.z.full + end_of_window(g.z, site.z, last)) * g.y.full +
           end_of_window(g.y, site.y, last);
  };
  return {row(false) * g.x.full * g.channels, (row(true) + 1) * g.x.full * g.channels};
}

// The element after the last cell of an image's first window.
int64_t first_window_end(const Geometry& g) {
  return rows_reached(g, {}).end - (g.x.full - 1 - end_of_window(g.x, 0, true)) * g.channels;
}

uint32_t narrow(int64_t count) { return static_cast<uint32_t>(count); }

// Where an index is its cell as it stands, listing the cells pays only beside values and indices of four
// bytes.
bool suits_vectors(const WindowPlan& plan) {
  const Geometry& g = plan.geometry;
  const int64_t values = count_elements(plan.pooled.shape);
  const int64_t cells = count_elements(plan.full.shape);
  if (g.window_index || std::min(values, cells) == 0 || std::max(values, cells) > INT32_MAX) return false;
  if (g.channels > 1 && g.channel_step == 0) return g.channels <= kMostListedChannels;
  return size_of(plan.pooled.type) == 4 && size_of(plan.indices.type) == 4;
}

}  // namespace

// One thread's range of the output's elements: it fills them, and writes the values that land there.
class Scatter::Share {
 public:
  Share(const Scatter& scatter, const WindowData& data, Range share)
      : scatter_(scatter), g_(scatter.plan_.geometry), data_(data), share_(share), filled_(share.begin) {
    run_.output = data.full;
    run_.channels = g_.channels;
    run_.saturates = scatter.plan_.full.scale > 0;
    run_.zero_point = scatter.empty_value();
  }

  void write(Range rows) {
    if (g_.window_index) {
      write_window_offsets(rows);
    } else if (scatter_.flat_kernel_) {
      write_by_vectors(rows);
    } else if (g_.channels == 1 && g_.period == 1 && full_pixels(g_) < kFillAhead) {
      write_small_planes(rows);
    } else {
      write_flat_indices(rows);
    }
    fill_to(share_.end);
  }

 private:
  void start_row(int64_t row) {
    row_element_ = row * g_.x.pooled * g_.channels;
    run_.values = static_cast<const char*>(data_.pooled) + row_element_ * size_of(scatter_.plan_.pooled.type);
    run_.indices =
        static_cast<const char*>(data_.indices) + row_element_ * size_of(scatter_.plan_.indices.type);
  }

  // A flat index does not depend on its window, so some rows of one period of images are taken as one.
  void write_flat_indices(Range rows) {
    const int64_t period_rows = g_.period * g_.z.pooled * g_.y.pooled;
    const int64_t most = ceil_div(kFillAhead, g_.x.pooled * g_.channels);
    for (int64_t row = rows.begin, count; row < rows.end; row += count) {
      count = std::min(most, period_rows - row % period_rows);
      site_ = site_of_row(g_, row + count - 1);
      fill_to(rows_reached(g_, site_).end);
      start_row(row);
      expect_flat_indices();
      write_pixels({0, count * g_.x.pooled});
    }
  }

  void write_by_vectors(Range rows) {
    const Stretches& stretches = scatter_.stretches_;
    const int64_t row_values = g_.x.pooled * g_.channels;
    const int64_t end = rows.end * row_values;
    FlatRun run = stretches.settings;
    run.data = data_;
    run.starts = stretches.starts.data();
    run.cells = narrow(share_.end);
    fill_to(share_.begin + first_window_end(g_), kLeastFillAhead);
    run.fill_goal = filled_ << kPaceBits;
    int64_t cell = share_.begin;
    for (int64_t first = rows.begin * row_values; first < end; first += stretches.values) {
      run.first_value = narrow(first);
      run.first_cell = narrow(cell);
      fill_to(cell, 0);
      write_stretch(run, {first, std::min(first + stretches.values, end)});
      cell += stretches.cells;
    }
  }

  void write_stretch(FlatRun& run, Range elements) {
    const int64_t row_values = g_.x.pooled * g_.channels;
    for (int64_t next = elements.begin; next < elements.end;) {
      run.filled = narrow(filled_);
      next = scatter_.flat_kernel_(run, {next, elements.end});
      filled_ = run.filled;
      for (const int64_t stop = std::min(next + kFlatStep, elements.end); next < stop; ++next) {
        site_ = site_of_row(g_, next / row_values);
        start_row(next / row_values);
        write_unexpected(next % row_values);
        // That may move the fill further ahead, and the kernel keeps the lead.
        run.fill_goal = filled_ << kPaceBits;
      }
    }
  }

  // Some planes at a time. To the kernel each is a pixel, with the plane's values for its channels.
  void write_small_planes(Range rows) {
    const int64_t plane_rows = g_.z.pooled * g_.y.pooled;
    const int64_t most_rows = ceil_div(kFillAhead, full_pixels(g_)) * plane_rows;
    run_.channels = plane_rows * g_.x.pooled;
    run_.pixel_step = full_pixels(g_);
    run_.scale = 1;
    run_.limit = full_pixels(g_);
    for (int64_t row = rows.begin; row < rows.end; row += most_rows) {
      const Range batch = {row, std::min(row + most_rows, rows.end)};
      fill_to(batch.end / plane_rows * full_pixels(g_));
      start_row(row);
      run_.origin = row / plane_rows * full_pixels(g_);
      const int64_t elements = batch.size() * g_.x.pooled;
      // Whole planes are filled, so the quick test refuses only an index that names no cell.
      if (scatter_.kernel_(run_, {0, elements}) < elements) scatter_.check_rows(data_.indices, batch);
    }
  }

  void write_window_offsets(Range rows) {
    const Range inner = inner_windows(g_.x);
    site_ = site_of_row(g_, rows.begin);
    for (int64_t row = rows.begin; row < rows.end; ++row, next_row(g_, site_)) {
      const Range reach = rows_reached(g_, site_);
      if (reach.end <= share_.begin || reach.begin >= share_.end) continue;
      fill_to(reach.end);
      start_row(row);
      for (int64_t x = 0, end; x < g_.x.pooled; x = end) {
        end = x >= inner.begin && x < inner.end ? inner.end : x + 1;
        expect_window_offsets(x, reach.begin >= share_.begin && reach.end <= share_.end);
        write_pixels({x, end});
      }
    }
  }

  // It stops at the end of a cache line, so that the next fill's stores are aligned.
  void fill_to(int64_t end, int64_t ahead = kFillAhead) {
    if (end <= filled_) return;
    const int size = size_of(scatter_.plan_.full.type);
    const auto skew = static_cast<int64_t>(reinterpret_cast<uintptr_t>(data_.full) % kCacheLine) / size;
    end = std::min(round_up(end + ahead + skew, kCacheLine) - skew, share_.end);
    scatter_.fill(data_.full, {filled_, end});
    filled_ = end;
  }

  void expect_flat_indices() {
    run_.origin = unpool_target(g_, site_, 0, 0);
    run_.scale = g_.channel_step ? 1 : g_.channels;
    run_.channel_step = 1 - g_.channel_step;
    run_.limit = std::min((filled_ - run_.origin) / run_.scale, index_count(g_));
  }

  void expect_window_offsets(int64_t x, bool in_share) {
    run_.origin = (site_.image * full_pixels(g_) + origin_pixel(g_, site_)) * g_.channels;
    run_.pixel_step = g_.x.stride * g_.channels;
    run_.channel_step = 1;
    run_.offsets = scatter_.tap_offsets_.data();
    const Range zs = real_taps(g_.z, site_.z);
    const Range ys = real_taps(g_.y, site_.y);
    const Range xs = real_taps(g_.x, x);
    const auto whole = [](Range taps, const Axis& axis) {
      return taps.begin == 0 && taps.end == axis.kernel;
    };
    run_.limit = in_share ? window_cells(g_) : 0;
    run_.allowed = whole(zs, g_.z) && whole(ys, g_.y) && whole(xs, g_.x) ? ~uint64_t{0} : 0;
    if (run_.allowed || window_cells(g_) > std::numeric_limits<uint64_t>::digits) return;
    for_each_real_tap(g_, {site_.image, site_.z, site_.y, x},
                      [&](int64_t offset, int64_t) { run_.allowed |= uint64_t{1} << offset; });
  }

  void write_pixels(Range pixels) {
    const int64_t end = pixels.end * g_.channels;
    int64_t next = pixels.begin * g_.channels;
    while ((next = scatter_.kernel_(run_, {next, end})) < end) {
      write_unexpected(next++);
      // More is filled now, so the quick test can admit more.
      if (!g_.window_index) expect_flat_indices();
    }
  }

  // Writes an element that the kernel's quick test refused. The fill must pass its cell first, or a later
  // fill would erase it.
  void write_unexpected(int64_t i) {
    const Site site = {site_.image, site_.z, site_.y, i / g_.channels};
    const int64_t target = scatter_.target(data_.indices, site, i % g_.channels, row_element_ + i);
    if (target < share_.begin || target >= share_.end) return;
    fill_to(target + 1);
    // A run in which every index lands on the target.
    ScatterRun one = run_;
    one.origin = target;
    one.pixel_step = 0;
    one.channel_step = 0;
    one.scale = 0;
    one.offsets = nullptr;
    one.limit = INT64_MAX;
    scatter_.kernel_(one, {i, i + 1});
  }

  const Scatter& scatter_;
  const Geometry& g_;
  const WindowData data_;
  const Range share_;
  int64_t filled_;
  Site site_{};
  int64_t row_element_ = 0;
  ScatterRun run_{};
};

Scatter::Scatter(const WindowPlan& plan, Overlap overlap, const char* advice)
    : plan_(plan),
      kernel_(scatter_kernel(plan.pooled.type, plan.indices.type, overlap == Overlap::kSum)),
      advice_(advice) {
  const Geometry& g = plan_.geometry;
  for (int64_t cell = 0; g.window_index && cell < window_cells(g); ++cell) {
    const int64_t row = cell / g.x.kernel;
    tap_offsets_.push_back(tap_distance(g, row / g.y.kernel, row % g.y.kernel, cell % g.x.kernel) *
                           g.channels);
  }
  if (suits_vectors(plan)) {
    flat_kernel_ =
        window_kernels().scatter_flat(plan.pooled.type, plan.indices.type, overlap == Overlap::kSum);
  }
  if (flat_kernel_) stretches_ = plan_stretches();
}

Scatter::Stretches Scatter::plan_stretches() const {
  const Geometry& g = plan_.geometry;
  const int64_t scale = g.channel_step ? 1 : g.channels;
  const int64_t period_values = count_elements(plan_.pooled.shape) / g.images * g.period;
  const int64_t period_cells = g.period * full_pixels(g) * g.channels;
  const int64_t periods = std::min(ceil_div(kLeastStretch, period_values), g.images / g.period);
  const int64_t cycle = round_up(kLeastCycle, periods > 1 ? periods * period_values : scale);
  Stretches stretches = {.values = periods * period_values,
                         .cells = periods * period_cells,
                         .settings = {.index_count = narrow(index_count(g)),
                                      .scale = narrow(scale),
                                      .cycle = narrow(cycle),
                                      .fill_pace = ceil_div(period_cells << kPaceBits, period_values),
                                      .fill = empty_value()}};
  for (int64_t n = 0; n < cycle + kFlatStep; ++n) {
    stretches.starts.push_back(narrow(n % scale + n / period_values % periods * period_cells));
  }
  return stretches;
}

void Scatter::fill(void* output, Range elements) const {
  const int size = size_of(plan_.full.type);
  const auto count = static_cast<size_t>(elements.end - elements.begin);
  if (count == 0) return;
  char* first = static_cast<char*>(output) + elements.begin * size;
  if (size == 2 && empty_value() != 0) {
    std::fill_n(reinterpret_cast<int16_t*>(first), count, static_cast<int16_t>(empty_value()));
  } else {
    std::memset(first, empty_value(), count * size);
  }
}

int64_t Scatter::target(const void* indices, const Site& site, int64_t channel, int64_t element) const {
  return with_index_type(plan_.indices.type, [&](auto zero) {
    const auto index = static_cast<const decltype(zero)*>(indices)[element];
    const int64_t target = unpool_target(plan_.geometry, site, channel, read_index(index));
    if (target < 0) fail_on_index(plan_.geometry, static_cast<double>(index), element, advice_);
    return target;
  });
}

void Scatter::check_rows(const void* indices, Range rows) const {
  const Geometry& g = plan_.geometry;
  int64_t element = rows.begin * g.x.pooled * g.channels;
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (Site site = site_of_row(g, row); site.x < g.x.pooled; ++site.x) {
      for (int64_t channel = 0; channel < g.channels; ++channel) target(indices, site, channel, element++);
    }
  }
}

void Scatter::run(const WindowData& data, ThreadPool& threads) const {
  const Geometry& g = plan_.geometry;
  const int64_t elements = count_elements(plan_.full.shape);
  if (count_elements(plan_.pooled.shape) == 0) return fill(data.full, {0, elements});
  if (elements == 0) return check_rows(data.indices, {0, pooled_rows(g)});

  // Threads own parts of the output, so the order of writes to a cell is the same for any number of them.
  // A flat index can land anywhere in its period of images, which therefore stays whole.
  const int64_t image_rows = g.z.pooled * g.y.pooled;
  const int64_t image_size = elements / g.images;
  const int64_t band_size = g.window_index ? g.x.full * g.channels : g.period * image_size;
  const int64_t bands = elements / band_size;
  const int64_t task_bands = std::max(ceil_div(bands, threads.threads()), ceil_div(kLeastShare, band_size));
  threads.run(bands, task_bands, [&](Range part, int) {
    const Range share = {part.begin * band_size, part.end * band_size};
    Share(*this, data, share)
        .write({share.begin / image_size * image_rows, ceil_div(share.end, image_size) * image_rows});
  });
}

}  // namespace tflite_ops
