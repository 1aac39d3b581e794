// The layers that mobile networks add: smooth activations, averages, resizes, vectors and scores.
#include <algorithm>
#include <bit>
#include <cmath>

#include "models/builder.h"
#include "models/options.h"

namespace tflite_ops::test {
namespace {

// For results that are not integers. It has room for the rounding of the layers that follow.
Array inexact(Array array, double gain = 1) {
  constexpr double kAbsoluteError = 2e-4;
  constexpr double kRelativeError = 1e-5;
  array.tolerance = gain * array.tolerance + kAbsoluteError + kRelativeError * largest_magnitude(array);
  return array;
}

template <class Function>
Array mapped(Array array, Function function) {
  for (double& value : array.values) value = function(value);
  return array;
}

std::string float_field(float value) { return fields({std::bit_cast<int>(value)}); }

// A pixel on one axis of the input, and its share in a pixel of the output.
struct Share {
  int place;
  double weight;
};

// `shares(axis, place)` gives those of each place of the output.
template <class Shares>
Array resampled(const Array& input, const Ints& size, Shares shares) {
  const Ints& shape = input.shape;
  Array output = zeros({shape[0], size[0], size[1], shape[3]});
  output.tolerance = input.tolerance;
  Ints at(4);
  for (double& value : output.values) {
    for (const Share& row : shares(0, at[1])) {
      for (const Share& column : shares(1, at[2])) {
        const int pixel = (at[0] * shape[1] + row.place) * shape[2] + column.place;
        value += row.weight * column.weight * input.values[pixel * shape[3] + at[3]];
      }
    }
    advance(at, output.shape);
  }
  return output;
}

// Sums may cancel, so their error follows the input's magnitude.
Array averaged(const Array& input, const Window& window) {
  const Ints size = {window.pooled_size(0, input.shape[1]), window.pooled_size(1, input.shape[2])};
  return resampled(inexact(input), size, [&](int axis, int place) {
    const int whole = input.shape[axis + 1];
    const int origin = place * window.stride[axis] - window.pad_in_front(axis, whole, size[axis]);
    const int begin = std::max(origin, 0);
    const int end = std::min(origin + window.kernel[axis], whole);
    std::vector<Share> shares;
    for (int cell = begin; cell < end; ++cell) shares.push_back({cell, 1.0 / (end - begin)});
    return shares;
  });
}

// The runtime works positions out in float, whose rounding decides the nearest pixel.
std::vector<Share> resize_shares(bool nearest, Alignment alignment, int place, int input, int output) {
  const int inset = alignment == Alignment::kCorners && output > 1;
  const float half = alignment == Alignment::kCentres ? 0.5f : 0;
  const float scale = static_cast<float>(input - inset) / static_cast<float>(output - inset);
  const volatile float scaled = (static_cast<float>(place) + half) * scale;
  const auto within = [input](double cell) { return std::clamp(static_cast<int>(cell), 0, input - 1); };
  if (nearest)
    return {{within(alignment == Alignment::kCorners ? std::round(scaled) : std::floor(scaled)), 1}};
  const double left = std::floor(scaled - half);
  const double weight = scaled - half - left;
  return {{within(left), 1 - weight}, {within(left + 1), weight}};
}

}  // namespace

int Builder::logistic(int x) {
  const Array output = mapped((*this)[x], [](double value) { return 1 / (1 + std::exp(-value)); });
  return add_node(builtin("LOGISTIC"), {x}, "", inexact(output));
}

int Builder::hard_swish(int x) {
  constexpr double kSteepest = 1.5;
  const Array output =
      mapped((*this)[x], [](double value) { return value * std::clamp(value + 3, 0.0, 6.0) / 6; });
  return add_node(builtin("HARD_SWISH"), {x}, "", inexact(output, kSteepest));
}

int Builder::leaky_relu(int x, int slope) {
  Array output = mapped((*this)[x], [slope](double value) { return value < 0 ? slope * value : value; });
  output.tolerance *= kLargestFactor;
  return add_node(builtin("LEAKY_RELU"), {x}, float_field(static_cast<float>(slope)), output);
}

int Builder::average_pool(int x, const Window& window) {
  const std::string options = fields(
      {window.padding_code(), window.stride[1], window.stride[0], window.kernel[1], window.kernel[0], kNone});
  return add_node(builtin("AVERAGE_POOL_2D"), {x}, options, averaged((*this)[x], window));
}

int Builder::mean(int x, bool keeps_axes) {
  const Ints shape = (*this)[x].shape;
  Window whole({shape[1], shape[2]}, {1, 1});
  whole.padding = "valid";
  Array output = averaged((*this)[x], whole);
  if (!keeps_axes) output.shape = {shape[0], shape[3]};
  return add_node(builtin("MEAN"), {x, add_integers({1, 2})}, fields({keeps_axes}), output);
}

int Builder::resize(int x, const Ints& size, bool nearest, Alignment alignment) {
  const Array input = nearest ? (*this)[x] : inexact((*this)[x]);
  const Array output = resampled(input, size, [&](int axis, int place) {
    return resize_shares(nearest, alignment, place, input.shape[axis + 1], size[axis]);
  });
  const char options[] = {alignment == Alignment::kCorners, alignment == Alignment::kCentres};
  return add_node(builtin(nearest ? "RESIZE_NEAREST_NEIGHBOR" : "RESIZE_BILINEAR"), {x, add_integers(size)},
                  {options, sizeof options}, output);
}

int Builder::reshape(int x, const Ints& shape) {
  Array output = (*this)[x];
  output.shape = shape;
  return add_node(builtin("RESHAPE"), {x, add_integers(shape)}, "", output);
}

int Builder::depth_to_space(int x, int side) {
  const Array input = (*this)[x];
  const Ints& shape = input.shape;
  const int channels = shape[3] / (side * side);
  Array output = input;
  output.shape = {shape[0], shape[1] * side, shape[2] * side, channels};
  Ints at(4);
  for (double& value : output.values) {
    const int pixel = (at[0] * shape[1] + at[1] / side) * shape[2] + at[2] / side;
    value = input.values[pixel * shape[3] + (at[1] % side * side + at[2] % side) * channels + at[3]];
    advance(at, output.shape);
  }
  return add_node(builtin("DEPTH_TO_SPACE"), {x}, fields({side}), output);
}

int Builder::softmax(int x, float beta) {
  Array output = (*this)[x];
  const int channels = output.shape[3];
  for (auto pixel = output.values.begin(); pixel != output.values.end(); pixel += channels) {
    const double largest = *std::max_element(pixel, pixel + channels);
    double sum = 0;
    std::for_each(pixel, pixel + channels,
                  [&](double& value) { sum += value = std::exp(beta * (value - largest)); });
    std::for_each(pixel, pixel + channels, [&](double& value) { value /= sum; });
  }
  return add_node(builtin("SOFTMAX"), {x}, float_field(beta), inexact(output, beta));
}

int Builder::arg_max(int x, abi::ElementType type) {
  const Array input = (*this)[x];
  const int channels = input.shape[3];
  Array output = {.type = type, .shape = {input.shape[0], input.shape[1], input.shape[2]}};
  for (auto pixel = input.values.begin(); pixel != input.values.end(); pixel += channels)
    output.values.push_back(static_cast<double>(std::max_element(pixel, pixel + channels) - pixel));
  return add_node(builtin("ARG_MAX"), {x, add_integers({3})}, fields({type}), output);
}

}  // namespace tflite_ops::test
