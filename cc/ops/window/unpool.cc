#include "ops/window/unpool.h"

#include <atomic>

#include "base/buffer.h"
#include "base/error.h"
#include "base/platform.h"
#include "kernels/table.h"
#include "kernels/window/element.h"
#include "ops/window/activation.h"
#include "ops/window/pool.h"

namespace tflite_ops {
namespace {

// Touching every cell of a window pays while a vector serves about as many values as that.
constexpr double kMostMergedCellsPerLane = 1.5;

template <class T, class I>
bool unpool_window(const Sweep& sweep, const WindowData& data, const Site& site, int64_t pooled) {
  const Geometry& g = sweep.geometry;
  const T* values = static_cast<const T*>(data.pooled) + pooled;
  const I* indices = static_cast<const I*>(data.indices) + pooled;
  const int64_t origin = origin_pixel(g, site);
  const int64_t first = site.image * full_pixels(g) + origin;
  const int64_t origin_code = flat_index(g, site.image, origin, 0);
  int64_t placed = 0;
  for_each_real_tap(g, site, [&](int64_t offset, int64_t distance) {
    T* output = static_cast<T*>(data.full) + (first + distance) * g.channels;
    int64_t code = g.window_index ? offset : origin_code + distance * g.pixel_step;
    for (int64_t channel = 0; channel < g.channels; ++channel, code += g.channel_step) {
      const bool hit = read_index(indices[channel]) == code;
      const T choices[] = {static_cast<T>(sweep.settings.fill), values[channel]};
      output[channel] = choices[hit];
      placed += hit;
    }
  });
  return placed == g.channels;
}

Sweep::Scalar* scalar_unpool(Type values, Type indices) {
  return with_storage_type(values, [indices](auto value) {
    using T = decltype(value);
    return with_index_type(indices, [](auto index) { return &unpool_window<T, decltype(index)>; });
  });
}

bool leaves_no_gaps(const Axis& axis) {
  return axis.kernel >= axis.stride && (axis.dilation == 1 || axis.kernel == 1);
}

// Whether overlapping windows are best written whole, each over those before it.
bool merging_pays(const Sweep& sweep) {
  const Geometry& g = sweep.geometry;
  const bool overlap_without_gaps =
      !windows_tile(g) && leaves_no_gaps(g.z) && leaves_no_gaps(g.y) && leaves_no_gaps(g.x);
  return overlap_without_gaps && sweep.vectors && g.channels >= sweep.lanes &&
         static_cast<double>(window_cells(g)) <= kMostMergedCellsPerLane * sweep.lanes;
}

// The kernel for 3x3 windows at a stride of 2, if the plan has those and its pixels fill a vector.
BlockKernel* block_kernel(const WindowPlan& plan) {
  const Geometry& g = plan.geometry;
  const auto suits = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 2 && axis.dilation == 1 && real_taps(axis, 0).size() > 0 &&
           real_taps(axis, axis.pooled - 1).size() > 0;
  };
  const bool is_flat = g.z.kernel == 1 && g.z.full == 1 && g.z.pooled == 1 && g.z.pad == 0;
  if (!is_flat || !suits(g.y) || !suits(g.x) || index_count(g) > INT32_MAX) return nullptr;
  const int64_t pixel_bytes = g.channels * lane_bytes(size_of(plan.pooled.type), size_of(plan.indices.type));
  const WindowKernels& kernels = window_kernels(pixel_bytes);
  if (pixel_bytes < kernels.vector_bytes) return nullptr;
  return kernels.unpool_by_blocks(plan.pooled.type, plan.indices.type);
}

// The cells of an axis that windows with no gaps cover.
int64_t covered(const Axis& axis) {
  return greater<int64_t>(lesser(position(axis, axis.pooled - 1) + axis.kernel, axis.full), 0);
}

bool fits_exactly(const Axis& axis) { return axis.pad == 0 && axis.full == axis.pooled * axis.stride; }

// Streaming pays only when each cache line is completed before the next is begun.
bool writes_whole_lines(const WindowPlan& plan, int lanes) {
  const Geometry& g = plan.geometry;
  const int size = size_of(plan.full.type);
  const bool along_x = vectors_lie_along_x(g) && fits_exactly(g.x);
  const int64_t group = along_x ? g.x.pooled : g.channels;
  const int64_t at_once = along_x ? lanes * g.x.stride : lanes;
  return group * size % kCacheLine == 0 && at_once * size >= kCacheLine;
}

// A flat index takes the scatter about a cycle, whatever the shape. Whole windows beat that only in full
// vectors.
bool scatter_is_quicker(const Sweep& sweep) {
  constexpr int64_t kLeastRow = 12;
  constexpr int64_t kLeastRowWithEdges = 64;
  constexpr int64_t kLeastChannels = 8;
  constexpr int64_t kLeastMergedChannels = 48;
  const Geometry& g = sweep.geometry;
  if (g.window_index) return false;
  if (!windows_tile(g)) return g.channels < kLeastMergedChannels || window_cells(g) > sweep.lanes;
  if (!vectors_lie_along_x(g)) return g.channels < kLeastChannels;
  return g.x.pooled < (fits_exactly(g.x) ? kLeastRow : kLeastRowWithEdges);
}

}  // namespace

Unpool::Unpool(const WindowOptions& options, const TensorSpec& values, const TensorSpec& indices,
               const char* advice)
    : plan_(plan_unpool(options, values, indices)),
      sweep_(plan_, &WindowKernels::unpool, scalar_unpool(values.type, indices.type)),
      streaming_sweep_(sweep_),
      scatter_(plan_, options.overlap, advice),
      activation_(options.activation),
      block_kernel_(options.overlap == Overlap::kLast ? block_kernel(plan_) : nullptr),
      // Windows that tile keep the sign of a zero, which the scatter's sums would lose.
      always_scatters_(options.overlap == Overlap::kLast && scatter_is_quicker(sweep_)),
      small_planes_(plan_.geometry.window_index ? SmallPlanes::of(plan_) : std::nullopt) {
  sweep_.settings.fill = scatter_.empty_value();
  streaming_sweep_.settings.fill = scatter_.empty_value();
  if (count_bytes(plan_.full) >= profile().caches.stream_bytes && writes_whole_lines(plan_, sweep_.lanes) &&
      !activation_.active()) {
    streaming_sweep_.settings.writes = Writes::kStream;
  }
  if (options.overlap == Overlap::kLast && merging_pays(sweep_)) {
    sweep_.settings.writes = Writes::kMerge;
    sweep_.scalar = [](const Sweep&, const WindowData&, const Site&, int64_t) { return false; };
    streaming_sweep_ = sweep_;
  }
  if (small_planes_) {
    block_unpool_ = std::make_unique<Unpool>(SmallPlanes::block_options(options),
                                             small_planes_->block_spec(options, values),
                                             small_planes_->block_spec(options, indices));
  }
}

const Sweep& Unpool::sweep_for(const void* output, bool keep_in_cache) const {
  return keep_in_cache || reinterpret_cast<uintptr_t>(output) % kCacheLine != 0 ? sweep_ : streaming_sweep_;
}

void Unpool::run(const WindowData& data, ThreadPool& threads, bool keep_in_cache) const {
  if (block_unpool_) return run_small_planes(data, threads);
  // The system clears a fresh page in the cache, from where stores past the cache would have to evict it.
  if (streaming_sweep_.settings.writes == Writes::kStream && !keep_in_cache)
    keep_in_cache = is_untouched(static_cast<const char*>(data.full) + count_bytes(plan_.full) / 2);
  // The scatter takes over if a flat index leaves its window, and finds the index to blame if one is bad.
  if (always_scatters_ || !run_windows(data, threads, sweep_for(data.full, keep_in_cache)))
    scatter_.run(data, threads);
  activate(activation_, plan_.full, data.full, {0, count_elements(plan_.full.shape)});
}

void Unpool::run_small_planes(const WindowData& data, ThreadPool& threads) const {
  try {
    small_planes_->unpool(data, threads, [&](const WindowData& block) {
      ThreadPool caller(1);
      block_unpool_->run(block, caller, true);
    });
  } catch (const Error&) {
    // That error counts the elements of a block. This one counts the caller's.
    check_rows(data.indices, {0, pooled_rows(plan_.geometry)});
    throw;
  }
}

bool Unpool::run_windows(const WindowData& data, ThreadPool& threads, const Sweep& sweep) const {
  const Geometry& g = plan_.geometry;
  const bool merges = sweep.settings.writes == Writes::kMerge;
  if (count_elements(plan_.pooled.shape) == 0) return false;
  if (block_kernel_) return run_blocks(data, threads);
  if (!merges && !windows_tile(g)) return false;
  // Overlapping windows must be written in order, so a thread takes whole images.
  const int64_t task_rows = round_up(rows_per_task(plan_), merges ? g.z.pooled * g.y.pooled : 1);
  std::atomic<bool> placed{true};
  threads.run(pooled_rows(g), task_rows, [&](Range rows, int) {
    if (placed && !sweep.run(data, rows)) placed = false;
  });
  if (placed) fill_margins(data.full);
  return placed;
}

bool Unpool::run_blocks(const WindowData& data, ThreadPool& threads) const {
  const Geometry& g = plan_.geometry;
  const int64_t image_rows = g.y.pooled + 1;
  std::atomic<bool> placed{true};
  threads.run(g.images * image_rows, rows_per_task(plan_), [&](Range rows, int) {
    for (int64_t image = rows.begin / image_rows; placed && image * image_rows < rows.end; ++image) {
      const int64_t first = image * image_rows;
      const Range own = {std::max<int64_t>(rows.begin - first, 0), std::min(rows.end - first, image_rows)};
      if (!block_kernel_({data, &g, image, own, scatter_.empty_value()})) placed = false;
    }
  });
  if (placed) fill_margins(data.full);
  return placed;
}

// Fills what lies beyond the last window on each axis.
void Unpool::fill_margins(void* output) const {
  const Geometry& g = plan_.geometry;
  int64_t step = g.channels;
  const int64_t elements = g.images * full_pixels(g) * g.channels;
  for (const Axis* axis : {&g.x, &g.y, &g.z}) {
    const int64_t begin = covered(*axis) * step;
    step *= axis->full;
    for (int64_t start = 0; begin < step && start < elements; start += step)
      scatter_.fill(output, {start + begin, start + step});
  }
}

bool Unpool::splits_into_rows() const {
  const Geometry& g = plan_.geometry;
  return g.window_index && windows_tile(g) && g.z.full == 1 && fits_exactly(g.z) && fits_exactly(g.y) &&
         fits_exactly(g.x);
}

void Unpool::run_rows(const WindowData& data, Range rows, bool keep_in_cache) const {
  if (!sweep_for(data.full, keep_in_cache).run(data, rows)) check_rows(data.indices, rows);
  const Geometry& g = plan_.geometry;
  const int64_t size = g.y.stride * g.x.full * g.channels;
  activate(activation_, plan_.full, data.full, {rows.begin * size, rows.end * size});
}

}  // namespace tflite_ops
