#include "ops/window.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <initializer_list>

#include "base/error.h"

namespace tflite_ops {
namespace {

template <class Enum>
Enum choose(const char* what, std::string_view name, std::initializer_list<const char*> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  std::string choices;
  for (const char* choice : names) choices += (choices.empty() ? "" : ", ") + quote(choice);
  fail(what, " is ", quote(name), ", but must be one of ", choices);
}

void complete_list(const char* what, Shape& list, const Shape& fallback, int64_t least) {
  if (list.empty()) list = fallback;
  if (list.size() != fallback.size()) {
    fail(what, " is ", list, ", but must have one entry for each of the ", fallback.size(), " spatial axes");
  }
  for (int64_t value : list) {
    if (value < least || value > kMaxWindow)
      fail(what, " is ", list, ", but must be from ", least, " to ", kMaxWindow);
  }
}

int64_t extent(const WindowOptions& options, size_t axis) {
  return options.dilation[axis] * (options.kernel[axis] - 1) + 1;
}

size_t first_spatial_axis(const WindowOptions& options) {
  return options.layout == Layout::kChannelsLast ? 1 : 2;
}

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
      most = 1 << 24;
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
  WindowPlan plan{{}, like, like, {}};
  Geometry& g = plan.geometry;
  Axis* const slots[] = {&g.z, &g.y, &g.x};
  Shape full, pooled;
  for (size_t i = 0; i < axes.size(); ++i) {
    *slots[3 - axes.size() + i] = axes[i];
    full.push_back(axes[i].full), pooled.push_back(axes[i].pooled);
  }
  plan.full.shape = with_spatial_sizes(options, like.shape, full);
  plan.pooled.shape = with_spatial_sizes(options, like.shape, pooled);
  plan.indices = {index_type, plan.pooled.shape};
  count_elements(plan.full.shape), count_elements(plan.pooled.shape);

  const bool last = options.layout == Layout::kChannelsLast;
  const int64_t planes = last ? 1 : like.shape[1];
  g.images = like.shape[0] * planes;
  g.channels = last ? like.shape.back() : 1;
  g.window_index = options.index == IndexConvention::kWindow;
  if (options.index == IndexConvention::kImage || options.index == IndexConvention::kTensor) {
    g.period = std::max<int64_t>(options.index == IndexConvention::kImage ? planes : g.images, 1);
    g.pixel_step = g.channels, g.channel_step = 1;
  }
  check_index_type(g, index_type);
  return plan;
}

}  // namespace

Padding padding_named(std::string_view name) {
  return choose<Padding>("padding", name, {"valid", "same", "explicit"});
}

Layout layout_named(std::string_view name) {
  return choose<Layout>("layout", name, {"channels_last", "channels_first"});
}

IndexConvention index_named(std::string_view name) {
  return choose<IndexConvention>("index", name, {"window", "plane", "image", "tensor"});
}

Overlap overlap_named(std::string_view name) { return choose<Overlap>("overlap", name, {"last", "sum"}); }

Clamp activation_named(std::string_view name) {
  constexpr Clamp kClamps[] = {{}, {0}, {-1, 1}, {0, 6}};
  return kClamps[choose<int>("activation", name, {"none", "relu", "relu_n1_to_1", "relu6"})];
}

WindowOptions completed(WindowOptions options) {
  const size_t axes = options.kernel.size();
  if (axes < 1 || axes > 3) fail("kernel has ", axes, " entries, but there must be 1 to 3 spatial axes");
  complete_list("kernel", options.kernel, options.kernel, 1);
  complete_list("stride", options.stride, options.kernel, 1);
  complete_list("dilation", options.dilation, Shape(axes, 1), 1);
  complete_list("padding", options.pad_before, Shape(axes, 0), 0);
  complete_list("padding", options.pad_after, Shape(axes, 0), 0);
  if (options.padding != Padding::kExplicit &&
      (options.pad_before != Shape(axes, 0) || options.pad_after != Shape(axes, 0))) {
    fail("pad_before and pad_after need padding \"explicit\"");
  }
  int64_t cells = 1;
  for (size_t axis = 0; axis < axes; ++axis) {
    cells *= options.kernel[axis];
    if (cells > kMaxWindow || extent(options, axis) > kMaxWindow) {
      fail("kernel ", options.kernel, " with dilation ", options.dilation,
           " is too large: a window may hold, and on each axis span, ", kMaxWindow, " cells");
    }
  }
  return options;
}

Shape spatial_sizes(const WindowOptions& options, const Shape& shape) {
  const size_t axes = options.kernel.size();
  if (shape.size() != axes + 2) {
    fail("shape ", shape, " has rank ", shape.size(), ", but must have rank ", axes + 2,
         ": batch, channels and ", axes, " spatial axes");
  }
  count_elements(shape);
  const auto first = shape.begin() + first_spatial_axis(options);
  return {first, first + axes};
}

Shape with_spatial_sizes(const WindowOptions& options, Shape shape, const Shape& sizes) {
  std::copy(sizes.begin(), sizes.end(), shape.begin() + first_spatial_axis(options));
  return shape;
}

Axis shrinking_axis(const WindowOptions& options, size_t axis, int64_t full) {
  const int64_t stride = options.stride[axis], before = options.pad_before[axis];
  if (options.padding == Padding::kSame || full == 0)
    return growing_axis(options, axis, ceil_div(full, stride), full);
  const int64_t padded = full + before + options.pad_after[axis], room = padded - extent(options, axis);
  int64_t pooled = (options.ceil_mode ? ceil_div(room, stride) : floor_div(room, stride)) + 1;
  if (options.ceil_mode && (pooled - 1) * stride >= full + before) --pooled;
  if (pooled < 1) {
    fail("the window spans ", extent(options, axis), " cells on spatial axis ", axis,
         ", but the padded input has only ", padded);
  }
  return growing_axis(options, axis, pooled, full);
}

Axis growing_axis(const WindowOptions& options, size_t axis, int64_t pooled, int64_t full) {
  const int64_t stride = options.stride[axis];
  const int64_t surplus = std::max<int64_t>((pooled - 1) * stride + extent(options, axis) - full, 0);
  const int64_t pad = options.padding == Padding::kSame ? surplus / 2 : options.pad_before[axis];
  return {full, pooled, options.kernel[axis], stride, options.dilation[axis], pad};
}

int64_t default_unpooled_size(const WindowOptions& options, size_t axis, int64_t pooled) {
  if (options.padding == Padding::kSame || pooled == 0) return pooled * options.stride[axis];
  const int64_t span = (pooled - 1) * options.stride[axis] + extent(options, axis);
  const int64_t padding = options.pad_before[axis] + options.pad_after[axis];
  if (padding >= span)
    fail("padding of ", padding, " on spatial axis ", axis, " leaves nothing of the output's ", span,
         " cells");
  return span - padding;
}

WindowPlan plan_pool(const WindowOptions& options, const TensorSpec& input, Type index_type) {
  std::vector<Axis> axes;
  for (int64_t size : spatial_sizes(options, input.shape)) {
    axes.push_back(shrinking_axis(options, axes.size(), size));
    check_windows_hold_cells(axes.back(), axes.size() - 1);
  }
  return make_plan(options, input, axes, index_type);
}

WindowPlan plan_unpool(const WindowOptions& options, const TensorSpec& values, const TensorSpec& indices) {
  const Shape sizes = spatial_sizes(options, values.shape), &asked = options.output_size;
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
  const std::string which =
      "index " +
      (index == std::floor(index) && std::abs(index) < 1e18 ? text(static_cast<int64_t>(index))
                                                            : text(index)) +
      " at element " + text(element);
  if (std::isnan(index)) fail("index at element ", element, " is NaN, but must be a number");
  if (index < 0) fail(which, " is negative, but must be at least 0");
  if (index > 0 && index < FLT_MIN) {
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
