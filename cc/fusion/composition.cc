#include "fusion/composition.h"

namespace tflite_ops {
namespace {

// Bounds the recursion through a chain of them.
constexpr size_t kMostNodes = 16;

bool matches(const ConvGroup& first, const ConvGroup& second, const Tensors& tensors) {
  const bool mixes_channels = first.spec.kind == ConvKind::kDense || first.spec.kind == ConvKind::kTransposed;
  const auto is_plain = [&](const ConvGroup& conv) {
    return !conv.is_quantized() && conv.has_fixed_weights(tensors);
  };
  return mixes_channels && first.spec.epilogue.empty() && second.spec.is_dense_1x1() &&
         !second.has_outputs_last && is_plain(first) && is_plain(second) && first.nodes.size() < kMostNodes;
}

ConvGroup composition_of(const ConvGroup& first, const ConvGroup& second) {
  ConvGroup both = second;
  both.composed_with = std::make_shared<ConvGroup>(first);
  both.kernel = first.kernel;
  both.nodes = first.nodes;
  both.sources = first.sources;
  both.unpool = first.unpool;
  both.spec = first.spec;
  both.spec.channels = second.spec.channels;
  both.spec.epilogue = second.spec.epilogue;
  return both;
}

}  // namespace

bool compose_with_producer(Fuser& fuser, const Node& node, ConvGroup& conv) {
  const Tensors& tensors = fuser.tensors();
  const ConvGroup* first = fuser.producer<ConvGroup>(conv.sources[0]);
  if (!first || !fuser.is_private(conv.sources[0]) || !matches(*first, conv, tensors)) return false;
  // Otherwise the new weights would take longer to make than the first layer takes to run.
  if (conv.spec.y.output * conv.spec.x.output < conv.spec.channels) return false;
  conv.outputs = node.outputs;
  ConvGroup both = composition_of(*first, conv);
  if (both.work(tensors).products >= first->work(tensors).products + conv.work(tensors).products)
    return false;
  conv = std::move(both);
  return true;
}

}  // namespace tflite_ops
