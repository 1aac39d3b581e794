// Pool and unpool, straight from docs/ops.md.
#include <algorithm>
#include <cmath>

#include "models/builder.h"
#include "models/options.h"

namespace tflite_ops::test {
namespace {

// Finds the axes and elements of a tensor in either layout.
struct View {
  View(const Window& window, const Ints& tensor_shape)
      : shape(tensor_shape),
        last(window.layout == "channels_last"),
        first_spatial(last ? 1 : 2),
        channel_axis(last ? shape.size() - 1 : 1),
        sizes(shape.begin() + first_spatial, shape.end() - last),
        pixels(static_cast<int>(count_of(sizes))),
        channels(shape[channel_axis]) {}

  Ints with_sizes(const Ints& spatial) const {
    Ints result = shape;
    std::copy(spatial.begin(), spatial.end(), result.begin() + first_spatial);
    return result;
  }

  // `at` gives the image and the channel.
  int element(const Ints& at, int pixel) const {
    return last ? (at[0] * pixels + pixel) * channels + at[channel_axis]
                : (at[0] * channels + at[channel_axis]) * pixels + pixel;
  }

  Ints shape;
  bool last;
  size_t first_spatial;
  size_t channel_axis;
  Ints sizes;
  int pixels;
  int channels;
};

// The pixel at a cell of the window at `at`, or -1 in the padding.
int pixel_of(const Window& window, const View& full, const View& pooled, const Ints& at, int cell) {
  int pixel = 0;
  int step = 1;
  for (size_t axis = full.sizes.size(); axis-- > 0;) {
    const int place = at[full.first_spatial + axis] * window.stride[axis] +
                      cell % window.kernel[axis] * window.dilation[axis] -
                      window.pad_in_front(axis, full.sizes[axis], pooled.sizes[axis]);
    if (place < 0 || place >= full.sizes[axis]) return -1;
    pixel += place * step;
    step *= full.sizes[axis];
    cell /= window.kernel[axis];
  }
  return pixel;
}

FlexWriter own_options(const Window& window) {
  constexpr const char* kActivations[] = {"none", "relu", "relu_n1_to_1", "relu6"};
  FlexWriter map;
  map.add("version", 1).add("kernel", window.kernel).add("stride", window.stride);
  map.add("dilation", window.dilation).add("padding", window.padding);
  map.add("pad_before", window.before).add("pad_after", window.after).add("layout", window.layout);
  return map.add("index", window.index).add("activation", kActivations[window.activation]);
}

std::string tensorflow_options(const Window& window) {
  FlexWriter map;
  map.add("ksize", Ints{1, window.kernel[0], window.kernel[1], 1});
  map.add("strides", Ints{1, window.stride[0], window.stride[1], 1});
  map.add("padding", window.padding == "same" ? "SAME" : "VALID");
  return map.add("include_batch_in_index", window.index == "tensor").finish();
}

std::string standard_options(const Window& w) {
  return fields({w.padding_code(), w.stride[1], w.stride[0], w.kernel[1], w.kernel[0], w.activation});
}

// The window's first maximum. NaN never beats a number.
int best_cell(const Window& window, const Array& input, const View& full, const View& pooled,
              const Ints& at) {
  double best = 0;
  int found = -1;
  const int cells = static_cast<int>(count_of(window.kernel));
  for (int cell = 0; cell < cells; ++cell) {
    const int pixel = pixel_of(window, full, pooled, at, cell);
    if (pixel < 0) continue;
    const double value = input.values[full.element(at, pixel)];
    if (found < 0 || value > best || (std::isnan(best) && !std::isnan(value))) {
      best = value;
      found = cell;
    }
  }
  return found;
}

int index_of(const Window& window, const View& full, const View& pooled, const Ints& at, int cell) {
  if (window.index == "window") return cell;
  const int pixel = pixel_of(window, full, pooled, at, cell);
  if (window.index == "plane") return pixel;
  const int element = full.element(at, pixel);
  return window.index == "image" ? element % (full.pixels * full.channels) : element;
}

// The inverse of `index_of`.
int element_of(const Window& window, const View& full, const View& pooled, const Ints& at, int index) {
  if (window.index == "window") return full.element(at, pixel_of(window, full, pooled, at, index));
  if (window.index == "plane") return full.element(at, index);
  return window.index == "image" ? at[0] * full.pixels * full.channels + index : index;
}

// The custom op's name and options.
std::pair<const char*, std::string> pool_op(const Window& window, Dialect dialect) {
  if (dialect == Dialect::kMediaPipe) return {"MaxPoolingWithArgmax2D", standard_options(window)};
  if (dialect == Dialect::kTensorFlow) return {"MaxPoolWithArgmax", tensorflow_options(window)};
  return {"TfliteOpsMaxPool", own_options(window).add("ceil_mode", window.ceil_mode).finish()};
}

double saturated(double value, abi::ElementType type) {
  const double levels = std::exp2(8 * width_of(type));
  const double least = type == abi::kUint8 ? 0 : -levels / 2;
  return std::clamp(value, least, least + levels - 1);
}

}  // namespace

Pooled Builder::pool(int x, const Window& window, Dialect dialect, abi::ElementType index_type) {
  const Array input = (*this)[x];
  const View full(window, input.shape);
  Ints sizes = full.sizes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = window.pooled_size(axis, sizes[axis]);
  const View pooled(window, full.with_sizes(sizes));

  Array values = input;
  values.shape = pooled.shape;
  values.values.clear();
  Array indices = {.type = index_type, .shape = pooled.shape};
  Ints at(pooled.shape.size());
  do {
    const int cell = best_cell(window, input, full, pooled, at);
    const int index = index_of(window, full, pooled, at, cell);
    values.values.push_back(input.values[full.element(at, pixel_of(window, full, pooled, at, cell))]);
    // MediaPipe adds a tenth, so that no rounding takes an index below its integer.
    indices.values.push_back(dialect == Dialect::kMediaPipe ? double{static_cast<float>(index) + 0.1f}
                                                            : index);
  } while (advance(at, pooled.shape));
  values = clamped(values, window.activation);

  if (dialect == Dialect::kBuiltin) {
    return {add_node(abi::kMaxPool2D, "MAX_POOL_2D", {x}, standard_options(window), values), kNoTensor};
  }
  const auto [name, options] = pool_op(window, dialect);
  const Pooled result = {add_node(abi::kCustom, name, {x}, options, values), add_tensor(indices)};
  model_.nodes.back().outputs.push_back(result.indices);
  return result;
}

int Builder::unpool(Pooled source, const Window& window, Dialect dialect, int like, bool third_input) {
  const Array values = (*this)[source.values];
  const Array indices = (*this)[source.indices];
  const View pooled(window, values.shape);
  const bool own = dialect == Dialect::kOwn;
  Ints sizes = pooled.sizes;
  for (size_t axis = 0; axis < sizes.size(); ++axis) sizes[axis] = window.unpooled_size(axis, sizes[axis]);
  if (own && like != kNoTensor) sizes = View(window, (*this)[like].shape).sizes;
  const View full(window, pooled.with_sizes(sizes));

  Array output = values;
  if (window.overlap == "sum") output.tolerance *= count_of(window.kernel);
  output.shape = full.shape;
  output.values.assign(count_of(full.shape), values.zero_point);
  Ints at(pooled.shape.size());
  for (size_t i = 0; i < values.values.size(); ++i, advance(at, pooled.shape)) {
    const auto index = static_cast<int>(indices.values[i]);
    double& cell = output.values.at(element_of(window, full, pooled, at, index));
    cell = values.values[i] + (window.overlap == "sum" ? cell - values.zero_point : 0);
    // Quantized sums saturate, and the others round or wrap as their type does.
    alignas(8) char stored[8];
    store(values.type, stored, 0, values.scale > 0 ? saturated(cell, values.type) : cell);
    cell = load(values.type, stored, 0);
  }

  Ints inputs = {source.values, source.indices};
  if (!own) return add_node(abi::kCustom, "MaxUnpooling2D", inputs, standard_options(window), output);
  FlexWriter options = own_options(window).add("overlap", window.overlap);
  if (like != kNoTensor && third_input) inputs.push_back(like);
  if (like != kNoTensor && !third_input) options.add("output_size", sizes);
  return add_node(abi::kCustom, "TfliteOpsMaxUnpool", inputs, options.finish(),
                  clamped(output, window.activation));
}

}  // namespace tflite_ops::test
