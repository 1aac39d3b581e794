#include "fusion/groups/float_weights.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

int64_t real_channels(const ConvGroup& conv) { return conv.spec.channels - conv.spare_channels; }

Weights as_given(const ConvGroup& conv, const Tensors& tensors) {
  if (conv.weights == kNoTensor) return std::vector<float>(real_channels(conv), 1);
  const Tensor& weights = tensors[conv.weights];
  const size_t count = count_elements(weights.spec.shape);
  // A model's buffers need not be aligned, and one weight may stand for all channels.
  const bool is_aligned = reinterpret_cast<uintptr_t>(weights.constant) % alignof(float) == 0;
  if (weights.spec.type != Type::kFloat32 || !is_aligned || count == 1)
    return tensors.values(conv.weights, real_channels(conv));
  return Weights(std::span(static_cast<const float*>(weights.constant), count));
}

std::vector<float> transposed(std::span<const float> matrix, size_t columns) {
  std::vector<float> result(matrix.size());
  const size_t rows = matrix.size() / columns;
  for (size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

// Some of the columns of a matrix.
std::vector<float> selected(std::span<const float> matrix, const InputSelection& columns) {
  std::vector<float> result;
  for (const float* row = matrix.data(); row != matrix.data() + matrix.size(); row += columns.of) {
    for (Range kept : columns.kept) result.insert(result.end(), row + kept.begin, row + kept.end);
  }
  return result;
}

std::vector<float> bias_of(const ConvGroup& conv, const Tensors& tensors) {
  std::vector<float> sum = conv.shift;
  sum.resize(real_channels(conv));
  if (conv.bias == kNoTensor) return sum;
  const std::vector<float> bias = tensors.values(conv.bias, real_channels(conv));
  std::transform(sum.begin(), sum.end(), bias.begin(), sum.begin(), std::plus());
  return sum;
}

// Those of one convolution that does what `first` and then the 1x1 `second` do.
FloatWeights composed(const FloatWeights& first, const FloatWeights& second) {
  const size_t between = first.bias.size();
  const size_t kernel_size = first.weights.all().size() / between;
  std::vector<float> weights(second.bias.size() * kernel_size);
  std::vector<float> bias = second.bias;
  for (size_t output = 0; output < bias.size(); ++output) {
    for (size_t i = 0; i < between; ++i) {
      const float factor = second.weights.all()[output * between + i];
      bias[output] += factor * first.bias[i];
      f32_kernels().add_multiple(&first.weights.all()[i * kernel_size], factor,
                                 &weights[output * kernel_size], kernel_size);
    }
  }
  return {std::move(weights), std::move(bias)};
}

// With zeros for the spare channels.
FloatWeights widened(FloatWeights real, const ConvSpec& spec) {
  const std::span<const float> given = real.weights.all();
  const size_t channels = real.bias.size();
  std::vector<float> weights(given.size() / channels * spec.channels);
  const size_t piece = spec.kind == ConvKind::kDepthwise ? channels : given.size();
  for (size_t i = 0; i * piece < given.size(); ++i)
    std::copy_n(&given[i * piece], piece, &weights[i * spec.channels]);
  real.bias.resize(spec.channels);
  return {std::move(weights), std::move(real.bias)};
}

}  // namespace

FloatWeights float_weights(const ConvGroup& conv, const Tensors& tensors) {
  FloatWeights own = {as_given(conv, tensors), bias_of(conv, tensors)};
  if (conv.has_outputs_last) own.weights = transposed(own.weights.all(), real_channels(conv));
  if (conv.selection) own.weights = selected(own.weights.all(), *conv.selection);
  if (conv.composed_with) own = composed(float_weights(*conv.composed_with, tensors), own);
  if (conv.spare_channels > 0) return widened(std::move(own), conv.spec);
  return own;
}

}  // namespace tflite_ops
