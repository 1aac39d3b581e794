// The convolutions, as loops over pairs of cells.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/builder.h"
#include "models/options.h"

namespace tflite_ops::test {
namespace {

// Winograd's method, which rounds, may run a convolution from these sizes on.
constexpr int kWinogradKernel = 3;
constexpr int kWinogradChannels = 16;
constexpr double kWinogradError = 1e-4;

// Calls `visit(full_pixel, pooled_pixel, cell)` for each cell of each window that is not in the padding.
template <class Visit>
void for_each_tap(const Window& window, const Ints& full, const Ints& pooled, Visit visit) {
  enum { kImage, kRow, kColumn, kCellRow, kCellColumn };
  const Ints loops = {pooled[0], pooled[1], pooled[2], window.kernel[0], window.kernel[1]};
  const int top = window.pad_in_front(0, full[1], pooled[1]);
  const int left = window.pad_in_front(1, full[2], pooled[2]);
  Ints at(loops.size());
  do {
    const int row = at[kRow] * window.stride[0] - top + at[kCellRow] * window.dilation[0];
    const int column = at[kColumn] * window.stride[1] - left + at[kCellColumn] * window.dilation[1];
    if (row < 0 || row >= full[1] || column < 0 || column >= full[2]) continue;
    const int full_pixel = (at[kImage] * full[1] + row) * full[2] + column;
    const int pooled_pixel = (at[kImage] * pooled[1] + at[kRow]) * pooled[2] + at[kColumn];
    visit(full_pixel, pooled_pixel, at[kCellRow] * window.kernel[1] + at[kCellColumn]);
  } while (advance(at, loops));
}

}  // namespace

Array Builder::convolve(abi::Builtin code, const Array& input, const Array& filter, int bias,
                        const Window& window, const Ints& size) {
  const bool depthwise = code == abi::kDepthwiseConv2D;
  const int channels = input.shape[3];
  const int inputs = depthwise ? 1 : filter.shape[3];  // Of one group.
  const int outputs = filter.shape[depthwise ? 3 : 0];
  const int group_outputs = outputs / (channels / inputs);
  const int cells = window.kernel[0] * window.kernel[1];

  Array output = zeros({input.shape[0], size[0], size[1], outputs});
  if (bias != kNoTensor) {
    for (size_t i = 0; i < output.values.size(); ++i) output.values[i] = (*this)[bias].values[i % outputs];
  }
  const auto accumulate = [&](int from_pixel, int to_pixel, int cell) {
    for (int out = 0; out < outputs; ++out) {
      const double* from = &input.values[from_pixel * channels + out / group_outputs * inputs];
      const double* taps = &filter.values[depthwise ? cell * outputs + out : (out * cells + cell) * inputs];
      output.values[to_pixel * outputs + out] += std::inner_product(from, from + inputs, taps, 0.0);
    }
  };
  if (code == abi::kTransposeConv) {
    // It pairs the same cells as a plain convolution, with input and output swapped.
    for_each_tap(window, output.shape, input.shape,
                 [&](int to, int from, int cell) { accumulate(from, to, cell); });
  } else {
    for_each_tap(window, input.shape, output.shape, accumulate);
  }

  // The weights have random signs, so errors add up as a random walk.
  output.tolerance = input.tolerance * (depthwise ? 2 * cells : 2 * std::sqrt(cells * inputs));
  if (code == abi::kConv2D && window.kernel[0] >= kWinogradKernel &&
      std::min(inputs, outputs) >= kWinogradChannels) {
    output.tolerance += kWinogradError * largest_magnitude(output);
  }
  return clamped(output, window.activation);
}

int Builder::conv(int x, int weights, int bias, const Window& window) {
  const Ints size = {window.pooled_size(0, (*this)[x].shape[1]), window.pooled_size(1, (*this)[x].shape[2])};
  return add_node(abi::kConv2D, "CONV_2D", {x, weights, bias},
                  fields({window.padding_code(), window.stride[1], window.stride[0], window.activation,
                          window.dilation[1], window.dilation[0]}),
                  convolve(abi::kConv2D, (*this)[x], (*this)[weights], bias, window, size));
}

int Builder::depthwise(int x, int weights, int bias, const Window& window) {
  const Ints size = {window.pooled_size(0, (*this)[x].shape[1]), window.pooled_size(1, (*this)[x].shape[2])};
  const int multiplier = (*this)[weights].shape[3] / (*this)[x].shape[3];
  return add_node(abi::kDepthwiseConv2D, "DEPTHWISE_CONV_2D", {x, weights, bias},
                  fields({window.padding_code(), window.stride[1], window.stride[0], multiplier,
                          window.activation, window.dilation[1], window.dilation[0]}),
                  convolve(abi::kDepthwiseConv2D, (*this)[x], (*this)[weights], bias, window, size));
}

int Builder::fully_connected(int x, int weights, int bias, Activation activation) {
  const auto as_pixels = [this](int tensor) {
    Array array = (*this)[tensor];
    array.shape = {array.shape.front(), 1, 1, array.shape.back()};
    return array;
  };
  Array output =
      convolve(abi::kConv2D, as_pixels(x), as_pixels(weights), bias, Window({1, 1}, {1, 1}), {1, 1});
  output.shape = {output.shape[0], output.shape[3]};
  return add_node(builtin("FULLY_CONNECTED"), {x, weights, bias}, fields({activation, 0, 0}),
                  clamped(output, activation));
}

int Builder::transposed_conv(int x, int weights, int bias, const Window& window, const Ints& size,
                             Dialect dialect) {
  const Array output = convolve(abi::kTransposeConv, (*this)[x], (*this)[weights], bias, window, size);
  const std::string options =
      fields({window.padding_code(), window.stride[1], window.stride[0], window.activation});
  if (dialect == Dialect::kMediaPipe)
    return add_node(abi::kCustom, "Convolution2DTransposeBias", {x, weights, bias}, options, output);
  return add_node(abi::kTransposeConv, "TRANSPOSE_CONV", {add_integers(output.shape), weights, x, bias},
                  options, output);
}

}  // namespace tflite_ops::test
