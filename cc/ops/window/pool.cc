#include "ops/window/pool.h"

#include "kernels/table.h"
#include "kernels/window/element.h"
#include "ops/window/activation.h"

namespace tflite_ops {
namespace {

template <class T, class I>
bool pool_window(const Sweep& sweep, const WindowData& data, const Site& site, int64_t pooled) {
  for (int64_t channel = 0; channel < sweep.geometry.channels; ++channel) {
    const Maximum<T> maximum = pool_element(sweep.geometry, static_cast<const T*>(data.full), site, channel);
    static_cast<T*>(data.pooled)[pooled + channel] = maximum.value;
    static_cast<I*>(data.indices)[pooled + channel] =
        static_cast<I>(maximum.index) + static_cast<I>(sweep.settings.index_bias);
  }
  return true;
}

Sweep::Scalar* scalar_pool(Type values, Type indices) {
  return with_value_type(values, [indices](auto value) {
    using T = decltype(value);
    return with_index_type(indices, [](auto index) { return &pool_window<T, decltype(index)>; });
  });
}

// The kernel for pixels that fit half a vector, if the sweep has those and this processor has one.
WindowKernel* twin_kernel(const WindowPlan& plan, const Sweep& sweep) {
  const int64_t channels = plan.geometry.channels;
  if (!sweep.vectors || channels < 2 || channels > sweep.lanes || 2 * sweep.lanes != kTwinLanes)
    return nullptr;
  return window_kernels(kTwinLanes * sizeof(float)).pool_twin_pixels(plan.full.type, plan.indices.type);
}

}  // namespace

Pool::Pool(const WindowOptions& options, const TensorSpec& input, Type index_type)
    : plan_(plan_pool(options, input, index_type)),
      sweep_(plan_, &WindowKernels::pool, scalar_pool(input.type, index_type)),
      activation_(options.activation),
      picks_(PickTable::of(plan_, options.index_bias)),
      strips_(picks_ ? std::nullopt : Strips::of(plan_, options.index_bias)),
      small_planes_(picks_ || strips_ ? std::nullopt : SmallPlanes::of(plan_)) {
  sweep_.settings.index_bias = options.index_bias;
  sweep_.may_spill_across_rows = true;
  if (WindowKernel* twins = twin_kernel(plan_, sweep_)) sweep_.vectors = twins;
  if (small_planes_) {
    block_pool_ = std::make_unique<Pool>(SmallPlanes::block_options(options),
                                         small_planes_->block_spec(options, input), index_type);
  }
}

void Pool::run(const WindowData& data, ThreadPool& threads) const {
  if (count_elements(plan_.pooled.shape) == 0) return;
  if (small_planes_) {
    const Range rows = {0, pooled_rows(block_pool_->plan_.geometry)};
    small_planes_->pool(data, threads, [&](const WindowData& block) { block_pool_->run_rows(block, rows); });
    return;
  }
  // Strips are slow at the ends of a task, which one thread has no need of.
  if (strips_ && threads.threads() == 1) return run_rows(data, {0, pooled_rows(plan_.geometry)});
  threads.run(pooled_rows(plan_.geometry), round_up(rows_per_task(plan_), picks_ ? picks_->strip_rows() : 1),
              [&](Range rows, int) { run_rows(data, rows); });
}

void Pool::run_rows(const WindowData& data, Range rows) const {
  if (strips_) {
    strips_->run(data, rows, sweep_);
  } else if (!picks_ || !picks_->serves(rows) || !picks_->run(data, rows)) {
    sweep_.run(data, rows);
  }
  const int64_t row = plan_.geometry.x.pooled * plan_.geometry.channels;
  activate(activation_, plan_.pooled, data.pooled, {rows.begin * row, rows.end * row});
}

int64_t rows_per_task(const WindowPlan& plan) {
  const Geometry& g = plan.geometry;
  const int64_t row = greater<int64_t>(g.x.pooled * g.channels, 1);
  return ceil_div(ceil_div(profile().caches.window_task_bytes / size_of(plan.pooled.type), window_cells(g)),
                  row);
}

}  // namespace tflite_ops
