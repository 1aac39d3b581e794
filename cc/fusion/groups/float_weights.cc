#include "fusion/groups/float_weights.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

std::vector<float> transposed(const std::vector<float>& matrix, size_t columns) {
  std::vector<float> result(matrix.size());
  const size_t rows = matrix.size() / columns;
  for (size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

std::vector<float> weights_of(const ConvGroup& conv, const Tensors& tensors) {
  if (conv.weights == kNoTensor) return std::vector<float>(conv.spec.channels, 1);
  std::vector<float> weights = tensors.values(conv.weights, conv.spec.channels);
  if (conv.has_outputs_last) return transposed(weights, conv.spec.channels);
  if (conv.kept_inputs.empty()) return weights;
  std::vector<float> kept;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (conv.kept_inputs[i % conv.kept_inputs.size()]) kept.push_back(weights[i]);
  }
  return kept;
}

std::vector<float> bias_of(const ConvGroup& conv, const Tensors& tensors) {
  std::vector<float> sum = conv.shift;
  sum.resize(conv.spec.channels);
  if (conv.bias == kNoTensor) return sum;
  const std::vector<float> bias = tensors.values(conv.bias, conv.spec.channels);
  std::transform(sum.begin(), sum.end(), bias.begin(), sum.begin(), std::plus());
  return sum;
}

// Those of one convolution that does what `first` and then the 1x1 `second` do.
FloatWeights composed(const FloatWeights& first, const FloatWeights& second) {
  const size_t between = first.bias.size();
  const size_t kernel_size = first.weights.size() / between;
  FloatWeights both = {std::vector<float>(second.bias.size() * kernel_size), second.bias};
  for (size_t output = 0; output < second.bias.size(); ++output) {
    for (size_t i = 0; i < between; ++i) {
      const float factor = second.weights[output * between + i];
      both.bias[output] += factor * first.bias[i];
      f32_kernels().add_multiple(&first.weights[i * kernel_size], factor, &both.weights[output * kernel_size],
                                 kernel_size);
    }
  }
  return both;
}

}  // namespace

FloatWeights float_weights(const ConvGroup& conv, const Tensors& tensors) {
  FloatWeights own = {weights_of(conv, tensors), bias_of(conv, tensors)};
  if (conv.composed_with) return composed(float_weights(*conv.composed_with, tensors), own);
  return own;
}

}  // namespace tflite_ops
