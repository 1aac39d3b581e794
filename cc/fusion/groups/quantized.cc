#include "fusion/groups/quantized.h"

#include <array>
#include <cstring>

#include "kernels/i8/kernels.h"
#include "kernels/table.h"

namespace tflite_ops {

QuantizedOperands quantized_operands(const ConvGroup& conv, const Tensors& tensors) {
  const int64_t channels = conv.spec.channels;
  QuantizedOperands operands = {
      .input = tensors.spec(conv.sources[0]).quantization(),
      .residual = conv.residual == kNoTensor ? Quantization{} : tensors.spec(conv.residual).quantization(),
      .roundings = conv.roundings,
      .has_outputs_last = conv.has_outputs_last || conv.spec.kind == ConvKind::kDepthwise,
      .bias = std::vector<int32_t>(channels)};
  if (conv.weights == kNoTensor) {
    // The kernels take a multiplier of 1 by a slower way.
    operands.weights.assign(channels, 2);
    operands.multipliers.assign(channels, 0.5);
    return operands;
  }
  operands.weights = tensors.counts(conv.weights);
  if (conv.bias != kNoTensor)
    std::memcpy(operands.bias.data(), tensors[conv.bias].constant, channels * sizeof(int32_t));
  const Tensor& weights = tensors[conv.weights];
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double scale = weights.channel_scales ? weights.channel_scales[channel] : weights.spec.scale;
    operands.multipliers.push_back(operands.input.scale * scale / conv.roundings.front().to.scale);
  }
  return operands;
}

RowMapGroup look_up_group(const Tensors& tensors, int input, int output, double (*function)(double)) {
  const TensorSpec& from = tensors.spec(input);
  std::array<uint8_t, UINT8_MAX + 1> table;
  for (int i = 0; i <= UINT8_MAX; ++i) {
    const int level = lowest_level(from.type) + i;
    table[static_cast<uint8_t>(level)] =
        nearest_level(tensors.spec(output), function(double{from.scale} * (level - from.zero_point)));
  }
  const auto map = [kernel = i8_kernels().look_up, table, count = from.shape[kWidth] * from.shape[kChannels]](
                       const void* levels, void* results, void*) {
    kernel(table.data(), static_cast<const uint8_t*>(levels), static_cast<uint8_t*>(results), count);
  };
  return {"table", input, map};
}

}  // namespace tflite_ops
