#include "fusion/widening.h"

#include <utility>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// With fewer, the spare channels would cost more than they save.
constexpr int64_t kLeastVectors = 4;

// The convolution of this kind that writes the tensor for one reader alone, if it could have more channels.
const ConvGroup* plain_producer(Fuser& fuser, int tensor, ConvKind kind) {
  const ConvGroup* conv = fuser.producer<ConvGroup>(tensor);
  const bool is_plain = conv && conv->spec.kind == kind && conv->weights != kNoTensor &&
                        conv->residual == kNoTensor && conv->has_fixed_weights(fuser.tensors()) &&
                        !conv->is_quantized();
  return is_plain && fuser.is_private(tensor) ? conv : nullptr;
}

// Adds a copy of the convolution with more channels, and returns its output. The first one is left without
// readers.
int add_widened(Fuser& fuser, ConvGroup conv, int64_t channels) {
  TensorSpec output = fuser.tensors().spec(conv.outputs[0]);
  output.shape[kChannels] = channels;
  conv.spare_channels = channels - std::exchange(conv.spec.channels, channels);
  const int tensor = fuser.tensors().add({output});
  const Node last = {.number = conv.nodes.back(), .outputs = {tensor}};
  conv.nodes.pop_back();
  fuser.add(std::move(conv), last);
  return tensor;
}

}  // namespace

void widen_producers(Fuser& fuser, ConvGroup& conv) {
  const int64_t lanes = f32_kernels().lanes;
  const int64_t real = conv.spec.input_channels();
  if (!conv.spec.is_dense_1x1() || conv.sources.size() != 1 || !conv.spec.sources[0].is_all()) return;
  if (real % lanes == 0 || real < kLeastVectors * lanes) return;
  const ConvGroup* depthwise = plain_producer(fuser, conv.sources[0], ConvKind::kDepthwise);
  const ConvGroup* dense =
      depthwise ? plain_producer(fuser, depthwise->sources[0], ConvKind::kDense) : nullptr;
  if (!dense) return;
  const int64_t channels = round_up(real, lanes);
  ConvGroup wider = *depthwise;
  wider.sources = {add_widened(fuser, *dense, channels)};
  wider.spec.sources = {ChannelSpan::all(channels)};
  conv.sources = {add_widened(fuser, std::move(wider), channels)};
  conv.spec.sources[0].pixel_stride = channels;
}

}  // namespace tflite_ops
