// Window options as users state them, their checks, and the sizes that they give.
#pragma once

#include <limits>
#include <string_view>

#include "base/tensor.h"
#include "kernels/window/geometry.h"

namespace tflite_ops {

enum class Padding { kValid, kSame, kExplicit };
enum class Layout { kChannelsLast, kChannelsFirst };
enum class IndexConvention { kWindow, kPlane, kImage, kTensor };
enum class Overlap { kLast, kSum };

// A fused activation.
struct Clamp {
  float min = -std::numeric_limits<float>::infinity(), max = std::numeric_limits<float>::infinity();
  bool active() const { return min > Clamp().min || max < Clamp().max; }
};

// The most that a kernel, stride, dilation or padding may be, and the most cells in a window.
constexpr int64_t kMaxWindow = 1 << 20;

// Lists have one entry per spatial axis. All but `kernel` may be empty for their default.
struct WindowOptions {
  Shape kernel, stride, dilation;
  Padding padding = Padding::kValid;
  Shape pad_before, pad_after;
  Layout layout = Layout::kChannelsLast;
  IndexConvention index = IndexConvention::kWindow;
  Clamp activation;

  // Pool only.
  bool ceil_mode = false;
  float index_bias = 0;

  // Unpool only.
  Overlap overlap = Overlap::kLast;
  Shape output_size;

  // Whether the tensors are [batch, height, width, channels].
  bool is_over_images() const { return layout == Layout::kChannelsLast && kernel.size() == 2; }
};

// Each fails with a list of the names that it takes.
Padding padding_named(std::string_view name);
Layout layout_named(std::string_view name);
IndexConvention index_named(std::string_view name);
Overlap overlap_named(std::string_view name);
Clamp activation_named(std::string_view name);

// Checks the options, and fills in their defaults.
WindowOptions completed(WindowOptions options);

// The rest take completed options.

// A shape's spatial sizes. Fails unless its rank fits the options.
Shape spatial_sizes(const WindowOptions& options, const Shape& shape);
Shape with_spatial_sizes(const WindowOptions& options, Shape shape, const Shape& sizes);

// One axis of a pool or convolution over `full` cells, and of an unpool from `pooled` to `full` cells.
Axis shrinking_axis(const WindowOptions& options, size_t axis, int64_t full);
Axis growing_axis(const WindowOptions& options, size_t axis, int64_t pooled, int64_t full);

// What an unpool gives when no size is asked for.
int64_t default_unpooled_size(const WindowOptions& options, size_t axis, int64_t pooled);

}  // namespace tflite_ops
