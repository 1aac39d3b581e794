#include "ops/window/options.h"

#include <algorithm>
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
  const int64_t stride = options.stride[axis];
  const int64_t before = options.pad_before[axis];
  if (options.padding == Padding::kSame || full == 0)
    return growing_axis(options, axis, ceil_div(full, stride), full);
  const int64_t padded = full + before + options.pad_after[axis];
  const int64_t room = padded - extent(options, axis);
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
  return {.full = full,
          .pooled = pooled,
          .kernel = options.kernel[axis],
          .stride = stride,
          .dilation = options.dilation[axis],
          .pad = pad};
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

}  // namespace tflite_ops
