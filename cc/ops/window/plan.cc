#include "ops/window/plan.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace tflite_ops {
namespace {

// Windows that start on a real cell hold one, so only those that start in the padding need a look.
void check_windows_hold_cells(const Axis& axis, size_t number) {
  const auto check = [&](int64_t window) {
    const Range taps = real_taps(axis, window);
    if (taps.begin >= taps.end) {
      fail("window ", window, " on spatial axis ", number,
           " holds only padding, but each must hold a real cell");
    }
  };
  for (int64_t window = 0; window < axis.pooled && position(axis, window) < 0; ++window) check(window);
  if (axis.pooled > 0) check(axis.pooled - 1);
}

void check_index_type(const Geometry& g, Type type) {
  if (type == Type::kUint8 && !g.window_index) fail<TypeError>("uint8 indices hold only window offsets");
  int64_t most;
  switch (type) {
    case Type::kUint8:
      most = UINT8_MAX;
      break;
    case Type::kFloat32:
      most = 1 << std::numeric_limits<float>::digits;
      break;
    case Type::kInt32:
      most = INT32_MAX;
      break;
    case Type::kInt64:
      return;
    default:
      fail<TypeError>("indices are ", name_of(type), ", but must be float32, int32, int64 or uint8");
  }
  const int64_t largest = index_count(g) - 1;
  if (largest > most) fail("indices reach ", largest, ", but ", name_of(type), " is exact only up to ", most);
}

WindowPlan make_plan(const WindowOptions& options, const TensorSpec& like, const std::vector<Axis>& axes,
                     Type index_type) {
  WindowPlan plan = {.geometry = {}, .full = like, .pooled = like, .indices = {}};
  Geometry& g = plan.geometry;
  Axis* const slots[] = {&g.z, &g.y, &g.x};
  Shape full, pooled;
  for (size_t i = 0; i < axes.size(); ++i) {
    *slots[3 - axes.size() + i] = axes[i];
    full.push_back(axes[i].full);
    pooled.push_back(axes[i].pooled);
  }
  plan.full.shape = with_spatial_sizes(options, like.shape, full);
  plan.pooled.shape = with_spatial_sizes(options, like.shape, pooled);
  plan.indices = {index_type, plan.pooled.shape};
  count_elements(plan.full.shape);
  count_elements(plan.pooled.shape);

  const bool last = options.layout == Layout::kChannelsLast;
  const int64_t planes = last ? 1 : like.shape[1];
  g.images = like.shape[0] * planes;
  g.channels = last ? like.shape.back() : 1;
  g.window_index = options.index == IndexConvention::kWindow;
  if (options.index == IndexConvention::kImage || options.index == IndexConvention::kTensor) {
    g.period = std::max<int64_t>(options.index == IndexConvention::kImage ? planes : g.images, 1);
    g.pixel_step = g.channels;
    g.channel_step = 1;
  }
  check_index_type(g, index_type);
  return plan;
}

}  // namespace

WindowPlan plan_pool(const WindowOptions& options, const TensorSpec& input, Type index_type) {
  std::vector<Axis> axes;
  for (int64_t size : spatial_sizes(options, input.shape)) {
    axes.push_back(shrinking_axis(options, axes.size(), size));
    check_windows_hold_cells(axes.back(), axes.size() - 1);
  }
  return make_plan(options, input, axes, index_type);
}

WindowPlan plan_unpool(const WindowOptions& options, const TensorSpec& values, const TensorSpec& indices) {
  const Shape sizes = spatial_sizes(options, values.shape);
  const Shape& asked = options.output_size;
  if (indices.shape != values.shape) {
    fail("indices have shape ", indices.shape, ", but must have the values' shape ", values.shape);
  }
  if (!asked.empty() && asked.size() != sizes.size()) {
    fail("output_size is ", asked, ", but must have one entry for each of the ", sizes.size(),
         " spatial axes");
  }
  count_elements(asked);
  std::vector<Axis> axes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const int64_t full = asked.empty() ? default_unpooled_size(options, axis, sizes[axis]) : asked[axis];
    axes.push_back(growing_axis(options, axis, sizes[axis], full));
  }
  return make_plan(options, values, axes, indices.type);
}

bool windows_tile(const Geometry& g) {
  const auto tiles = [](const Axis& axis) {
    return axis.kernel == axis.stride && (axis.dilation == 1 || axis.kernel == 1);
  };
  return tiles(g.z) && tiles(g.y) && tiles(g.x);
}

void fail_on_index(const Geometry& g, double index, int64_t element, const char* advice) {
  constexpr double kFitsInt64 = 1e18;
  const bool is_whole = index == std::floor(index) && std::abs(index) < kFitsInt64;
  const std::string value = is_whole ? text(static_cast<int64_t>(index)) : text(index);
  const std::string which = "index " + value + " at element " + text(element);
  if (std::isnan(index)) fail("index at element ", element, " is NaN, but must be a number");
  if (index < 0) fail(which, " is negative, but must be at least 0");
  if (index > 0 && index < std::numeric_limits<float>::min()) {
    fail(which,
         " is an integer's bits in a float, as XNNPACK's pool writes them; the pool and its unpool must both "
         "run in tflite-ops");
  }
  if (!g.window_index) fail(which, " is outside the output: it must be below ", index_count(g));
  if (index >= window_cells(g))
    fail(which, " is outside its window: it must be below ", window_cells(g), advice);
  fail(which, " names a cell of its window that is outside the output");
}

}  // namespace tflite_ops
