#include "builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tflite_ops::test {
namespace {

using Role = Array::Role;

Array zeros(const Ints& shape) { return {Role::kInternal, abi::kFloat32, shape, Values(count_of(shape))}; }

// `at` has four axes. Those that the array lacks, or has one cell on, are broadcast.
double element(const Array& array, const Ints& at) {
  size_t flat = 0, axis = at.size() - array.shape.size();
  for (int size : array.shape) flat = flat * size + at[axis++] % size;
  return array.values[flat];
}

}  // namespace

bool advance(Ints& at, const Ints& shape) {
  for (size_t axis = at.size(); axis-- > 0; at[axis] = 0) {
    if (++at[axis] < shape[axis]) return true;
  }
  return false;
}

double largest_magnitude(const Array& array) {
  double largest = 0;
  for (double value : array.values) largest = std::max(largest, std::abs(value));
  return largest;
}

Array clamped(Array array, Activation activation) {
  constexpr double kLeast[] = {-INFINITY, 0, -1, 0}, kMost[] = {INFINITY, INFINITY, 1, 6};
  const double scale = array.scale > 0 ? array.scale : 1;
  for (double& value : array.values) {
    value = std::clamp(value, kLeast[activation] / scale + array.zero_point,
                       kMost[activation] / scale + array.zero_point);
  }
  return array;
}

int Builder::add_tensor(Array array) {
  model_.tensors.push_back(std::move(array));
  return static_cast<int>(model_.tensors.size()) - 1;
}

int Builder::add_integers(const Ints& values) {
  return add_tensor(
      {Role::kConstant, abi::kInt32, {static_cast<int>(values.size())}, {values.begin(), values.end()}});
}

int Builder::add_node(abi::Builtin code, const char* name, const Ints& inputs, std::string options,
                      Array output) {
  output.role = Role::kInternal;
  const int tensor = add_tensor(std::move(output));
  model_.nodes.push_back({code, name, inputs, {tensor}, std::move(options)});
  return tensor;
}

Values Builder::draw(const Ints& shape, int least, int most) {
  Values values(count_of(shape));
  for (double& value : values) value = least + static_cast<int>((random_() >> 8) % (most - least + 1));
  return values;
}

int Builder::input(const Ints& shape, abi::ElementType type) {
  return add_tensor({Role::kInput, type, shape, draw(shape, type == abi::kUint8 ? 0 : -9, 9)});
}

int Builder::constant(const Ints& shape, int most, abi::ElementType type) {
  Array array = {Role::kConstant, type, shape, draw(shape, -most, most)};
  const int stored = add_tensor(array);
  array.type = abi::kFloat32;
  return type == abi::kFloat16 ? add_node(abi::kDequantize, "DEQUANTIZE", {stored}, "", array) : stored;
}

// A transposed convolution pairs the same cells as a plain one, with input and output swapped.
Array Builder::convolve(abi::Builtin code, int x, int weights, int bias, const Window& window,
                        const Ints& size) {
  const Array &input = (*this)[x], &filter = (*this)[weights];
  const bool transposed = code == abi::kTransposeConv, depthwise = code == abi::kDepthwiseConv2D;
  const int inputs = input.shape[3], outputs = depthwise ? inputs : filter.shape[0];
  Array output = zeros({input.shape[0], size[0], size[1], outputs});
  for (size_t i = 0; bias >= 0 && i < output.values.size(); ++i)
    output.values[i] = (*this)[bias].values[i % outputs];

  const Ints &full = (transposed ? output : input).shape, &pooled = (transposed ? input : output).shape;
  const int top = window.pad_in_front(0, full[1], pooled[1]),
            left = window.pad_in_front(1, full[2], pooled[2]);
  const Ints loops = {pooled[0], pooled[1], pooled[2], window.kernel[0], window.kernel[1]};
  const int cells = window.kernel[0] * window.kernel[1];
  Ints at(5);
  do {
    const int row = at[1] * window.stride[0] - top + at[3] * window.dilation[0];
    const int column = at[2] * window.stride[1] - left + at[4] * window.dilation[1];
    if (row < 0 || row >= full[1] || column < 0 || column >= full[2]) continue;
    const int full_pixel = (at[0] * full[1] + row) * full[2] + column;
    const int pooled_pixel = (at[0] * pooled[1] + at[1]) * pooled[2] + at[2];
    const double* from = &input.values[(transposed ? pooled_pixel : full_pixel) * inputs];
    const double* tap = &filter.values[(at[3] * window.kernel[1] + at[4]) * inputs];
    double* to = &output.values[(transposed ? full_pixel : pooled_pixel) * outputs];
    for (int out = 0; out < outputs; ++out) {
      to[out] += depthwise ? from[out] * tap[out]
                           : std::inner_product(from, from + inputs, tap + out * cells * inputs, 0.0);
    }
  } while (advance(at, loops));

  // The weights have random signs, so errors add up as a random walk.
  output.tolerance = input.tolerance * (depthwise ? 2 * cells : 2 * std::sqrt(cells * inputs));
  if (code == abi::kConv2D && window.kernel[0] >= 3 && std::min(inputs, outputs) >= 16)
    output.tolerance += 1e-4 * largest_magnitude(output);
  return clamped(output, window.activation);
}

int Builder::conv(int x, int weights, int bias, const Window& w) {
  const Ints size = {w.pooled_size(0, (*this)[x].shape[1]), w.pooled_size(1, (*this)[x].shape[2])};
  return add_node(
      abi::kConv2D, "CONV_2D", {x, weights, bias},
      fields({w.padding_code(), w.stride[1], w.stride[0], w.activation, w.dilation[1], w.dilation[0]}),
      convolve(abi::kConv2D, x, weights, bias, w, size));
}

int Builder::depthwise(int x, int weights, int bias, const Window& w) {
  const Ints size = {w.pooled_size(0, (*this)[x].shape[1]), w.pooled_size(1, (*this)[x].shape[2])};
  return add_node(
      abi::kDepthwiseConv2D, "DEPTHWISE_CONV_2D", {x, weights, bias},
      fields({w.padding_code(), w.stride[1], w.stride[0], 1, w.activation, w.dilation[1], w.dilation[0]}),
      convolve(abi::kDepthwiseConv2D, x, weights, bias, w, size));
}

int Builder::transposed_conv(int x, int weights, int bias, const Window& w, const Ints& size,
                             Dialect dialect) {
  const Array output = convolve(abi::kTransposeConv, x, weights, bias, w, size);
  const std::string options = fields({w.padding_code(), w.stride[1], w.stride[0], w.activation});
  if (dialect == Dialect::kMediaPipe)
    return add_node(abi::kCustom, "Convolution2DTransposeBias", {x, weights, bias}, options, output);
  return add_node(abi::kTransposeConv, "TRANSPOSE_CONV", {add_integers(output.shape), weights, x, bias},
                  options, output);
}

int Builder::binary(abi::Builtin code, int a, int b, Activation activation) {
  Ints shape(4, 1), at(4);
  for (const Ints& own : {(*this)[a].shape, (*this)[b].shape})
    std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                   [](int m, int n) { return std::max(m, n); });
  Array output = zeros(shape);
  for (double& value : output.values) {
    const double left = element((*this)[a], at), right = element((*this)[b], at);
    value = code == abi::kAdd ? left + right : code == abi::kMul || left < 0 ? left * right : left;
    advance(at, shape);
  }
  output.tolerance = ((*this)[a].tolerance + (*this)[b].tolerance) * (code == abi::kAdd ? 1 : 3);
  const char* name = code == abi::kAdd ? "ADD" : code == abi::kMul ? "MUL" : "PRELU";
  return add_node(code, name, {a, b}, fields({activation}), clamped(output, activation));
}

int Builder::activate(int x, Activation activation) {
  const auto code = static_cast<abi::Builtin>(abi::kRelu + (activation - kRelu));
  return add_node(code, "a RELU", {x}, "", clamped((*this)[x], activation));
}

Array Builder::shifted(int x, const Ints& shape, const Ints& offset) {
  Array output = zeros(shape);
  output.tolerance = (*this)[x].tolerance;
  Ints at(4), from(4);
  for (double& value : output.values) {
    bool inside = true;
    for (size_t axis = 0; axis < 4; ++axis) {
      from[axis] = at[axis] + offset[axis];
      inside &= from[axis] >= 0 && from[axis] < (*this)[x].shape[axis];
    }
    if (inside) value = element((*this)[x], from);
    advance(at, shape);
  }
  return output;
}

int Builder::pad(int x, const Ints& before, const Ints& after) {
  Ints shape = (*this)[x].shape, offset, amounts;
  for (size_t axis = 0; axis < 4; ++axis) {
    shape[axis] += before[axis] + after[axis];
    offset.push_back(-before[axis]);
    amounts.insert(amounts.end(), {before[axis], after[axis]});
  }
  const Ints inputs = {x, add_integers(amounts)};
  return add_node(abi::kPad, "PAD", inputs, "", shifted(x, shape, offset));
}

int Builder::slice(int x, const Ints& begin, const Ints& size, bool strided) {
  const Array output = shifted(x, size, begin);
  if (!strided)
    return add_node(abi::kSlice, "SLICE", {x, add_integers(begin), add_integers(size)}, "", output);
  Ints end = begin;
  for (size_t axis = 0; axis < 4; ++axis) end[axis] += size[axis];
  return add_node(abi::kStridedSlice, "STRIDED_SLICE",
                  {x, add_integers(begin), add_integers(end), add_integers({1, 1, 1, 1})}, fields(Ints(6)),
                  output);
}

int Builder::concat(const Ints& parts) {
  Array output = zeros((*this)[parts[0]].shape);
  const size_t pixels = output.values.size() / output.shape[3];
  output.values.clear();
  for (int part : parts) output.tolerance += (*this)[part].tolerance;
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (int part : parts) {
      const int channels = (*this)[part].shape[3];
      std::copy_n(&(*this)[part].values[pixel * channels], channels, std::back_inserter(output.values));
    }
  }
  output.shape[3] = static_cast<int>(output.values.size() / pixels);
  return add_node(abi::kConcatenation, "CONCATENATION", parts, fields({3, kNone}), output);
}

int Builder::negate(int x) {
  Array output = (*this)[x];
  for (double& value : output.values) value = -value;
  output.tolerance = 0;
  return add_node(static_cast<abi::Builtin>(59), "NEG", {x}, "", output);
}

Model Builder::build() const {
  Model model = model_;
  std::vector<bool> read(model.tensors.size());
  for (const Operator& node : model.nodes) {
    for (int input : node.inputs) {
      if (input >= 0) read[input] = true;
    }
  }
  for (size_t i = 0; i < read.size(); ++i) {
    if (!read[i] && model.tensors[i].role == Role::kInternal) model.tensors[i].role = Role::kOutput;
  }
  return model;
}

}  // namespace tflite_ops::test
