#include "fusion/groups/float_weights.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

int64_t real_channels(const ConvGroup& conv) { return conv.spec.channels - conv.spare_channels; }

std::vector<float> transposed(const std::vector<float>& matrix, size_t columns) {
  std::vector<float> result(matrix.size());
  const size_t rows = matrix.size() / columns;
  for (size_t i = 0; i < matrix.size(); ++i) result[i % columns * rows + i / columns] = matrix[i];
  return result;
}

std::vector<float> weights_of(const ConvGroup& conv, const Tensors& tensors) {
  if (conv.weights == kNoTensor) return std::vector<float>(real_channels(conv), 1);
  std::vector<float> weights = tensors.values(conv.weights, real_channels(conv));
  if (conv.has_outputs_last) return transposed(weights, real_channels(conv));
  if (conv.kept_inputs.empty()) return weights;
  auto kept = weights.begin();
  for (auto weight = weights.begin(); weight != weights.end();) {
    for (bool is_kept : conv.kept_inputs) {
      *kept = *weight++;
      kept += is_kept;
    }
  }
  weights.erase(kept, weights.end());
  return weights;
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
  const size_t kernel_size = first.copy.size() / between;
  FloatWeights both = {std::vector<float>(second.bias.size() * kernel_size), second.bias};
  for (size_t output = 0; output < second.bias.size(); ++output) {
    for (size_t i = 0; i < between; ++i) {
      const float factor = second.copy[output * between + i];
      both.bias[output] += factor * first.bias[i];
      f32_kernels().add_multiple(&first.copy[i * kernel_size], factor, &both.copy[output * kernel_size],
                                 kernel_size);
    }
  }
  return both;
}

// With zeros for the spare channels.
FloatWeights widened(FloatWeights real, const ConvSpec& spec) {
  const size_t channels = real.bias.size();
  const size_t kernel_size = real.copy.size() / channels;
  FloatWeights all = {std::vector<float>(kernel_size * spec.channels), std::move(real.bias)};
  all.bias.resize(spec.channels);
  const size_t piece = spec.kind == ConvKind::kDepthwise ? channels : real.copy.size();
  for (size_t i = 0; i * piece < real.copy.size(); ++i)
    std::copy_n(&real.copy[i * piece], piece, &all.copy[i * spec.channels]);
  return all;
}

FloatWeights copied(const ConvGroup& conv, const Tensors& tensors) {
  FloatWeights own = {weights_of(conv, tensors), bias_of(conv, tensors)};
  if (conv.composed_with) own = composed(copied(*conv.composed_with, tensors), own);
  if (conv.spare_channels > 0) return widened(std::move(own), conv.spec);
  return own;
}

// A model's buffers need not be aligned, and one weight may stand for all channels.
bool can_be_read_in_file(const ConvGroup& conv, const Tensors& tensors) {
  const bool is_changed =
      conv.has_outputs_last || !conv.kept_inputs.empty() || conv.composed_with || conv.spare_channels > 0;
  if (conv.weights == kNoTensor || is_changed) return false;
  const Tensor& weights = tensors[conv.weights];
  return weights.spec.type == Type::kFloat32 && count_elements(weights.spec.shape) > 1 &&
         reinterpret_cast<uintptr_t>(weights.constant) % alignof(float) == 0;
}

}  // namespace

FloatWeights float_weights(const ConvGroup& conv, const Tensors& tensors) {
  if (!can_be_read_in_file(conv, tensors)) return copied(conv, tensors);
  return {.bias = bias_of(conv, tensors),
          .in_file = static_cast<const float*>(tensors[conv.weights].constant)};
}

}  // namespace tflite_ops
