#include "fusion/rules.h"

#include <algorithm>

#include "fusion/composition.h"
#include "fusion/groups/copy.h"
#include "fusion/resize_rules.h"
#include "fusion/widening.h"
#include "ops/conv/sparse.h"

namespace tflite_ops {
namespace {

// Rules by which a convolution reads through the group that makes one of its inputs.

struct ReadThroughPadding {
  using Producer = CopyGroup;

  static bool matches(const CopyGroup& copy) { return copy.only_pads_zeros && copy.sources.size() == 1; }

  static Reason refusal(const CopyGroup& pad, const ConvGroup& conv, const Tensors&) {
    const auto& [batch, y, x] = pad.spec.axes;
    if (conv.spec.kind == ConvKind::kTransposed) return "a transposed convolution reads it";
    if (!batch.is_identity()) return "it pads the batch";
    if (y.input == 0 || x.input == 0) return "its input is empty";
    return kLegal;
  }

  static void rewrite(const CopyGroup& pad, ConvGroup& conv, const Tensors&) {
    const auto widen = [](ConvAxis& axis, const CopyAxis& padding) {
      axis.input = padding.input;
      axis.pad -= padding.offset;
    };
    widen(conv.spec.y, pad.spec.axes[kHeight]);
    widen(conv.spec.x, pad.spec.axes[kWidth]);
    conv.sources = pad.sources;
  }
};

struct ReadThroughUnpool {
  using Producer = UnpoolGroup;

  static bool matches(const UnpoolGroup& unpool) { return unpool.window.is_over_images(); }

  static Reason refusal(const UnpoolGroup& unpool, const ConvGroup& conv, const Tensors& tensors) {
    if (unpool.window.activation.active()) return "it has an activation";
    if (tensors.spec(unpool.values).is_quantized()) return "it is quantized";
    const WindowPlan plan =
        plan_unpool(unpool.window, tensors.spec(unpool.values), tensors.spec(unpool.indices));
    return SparseConv::refusal(plan.geometry, conv.spec);
  }

  static void rewrite(const UnpoolGroup& unpool, ConvGroup& conv, const Tensors&) { conv.unpool = unpool; }
};

// A concatenation, or a slice of the channels.
struct ReadThroughChannels {
  using Producer = CopyGroup;

  static bool matches(const CopyGroup& copy) { return copy.spec.keeps_pixels(); }

  static Reason refusal(const CopyGroup& copy, const ConvGroup& conv, const Tensors&) {
    if (conv.spec.kind == ConvKind::kDepthwise) return "a depthwise convolution reads it";
    if (conv.spec.kind == ConvKind::kGrouped) return "a grouped convolution reads it";
    for (const ChannelSpan& span : copy.spec.sources) {
      if (span.is_zeros() || span.count == 0) return "some of its channels have no source";
    }
    return kLegal;
  }

  static void rewrite(const CopyGroup& copy, ConvGroup& conv, const Tensors&) {
    conv.sources = copy.sources;
    conv.spec.sources = copy.spec.sources;
  }
};

// A residual whose last channels are zeros, as in ENet's downsampling blocks.
struct AddFewerChannels {
  using Producer = CopyGroup;

  static bool matches(const CopyGroup& copy) { return copy.only_pads_zeros; }

  static Reason refusal(const CopyGroup& pad, const ConvGroup& conv, const Tensors&) {
    if (conv.is_quantized()) return "a quantized sum reads it";
    const bool appends_channels =
        pad.spec.keeps_pixels() && pad.sources.size() == 2 && pad.sources[1] == kNoTensor;
    return appends_channels ? kLegal : "a sum reads it, and it pads more than the end of the channels";
  }

  static void rewrite(const CopyGroup& pad, ConvGroup& conv, const Tensors& tensors) {
    conv.residual = pad.sources[0];
    conv.spec.residual_channels = tensors.channels(conv.residual);
  }
};

// The producer stays in the list, for any other readers.
template <class Rule>
void read_through(Fuser& fuser, int tensor, ConvGroup& conv) {
  const auto* producer = fuser.producer<typename Rule::Producer>(tensor);
  if (!producer || !Rule::matches(*producer)) return;
  if (const Reason reason = Rule::refusal(*producer, conv, fuser.tensors()))
    return fuser.note_refusal(producer->nodes.back(), reason);
  Rule::rewrite(*producer, conv, fuser.tensors());
  conv.nodes.insert(conv.nodes.end(), producer->nodes.begin(), producer->nodes.end());
}

// Rules by which a layer joins the convolution that makes its input. They all match any convolution, and
// these are their tests of legality.

using JoinTest = Reason(const ConvGroup& conv, const Tensors& tensors);

Reason refuse_pointwise(const ConvGroup&, const Tensors&) { return kLegal; }

Reason refuse_residual(const ConvGroup& conv, const Tensors&) {
  return conv.residual != kNoTensor ? "the convolution before it already adds a tensor" : kLegal;
}

Reason refuse_crop(const ConvGroup& conv, const Tensors&) {
  return conv.residual != kNoTensor ? "the convolution before it adds a tensor of the uncropped size"
                                    : kLegal;
}

Reason refusal_to_join(Fuser& fuser, int tensor, const ConvGroup& conv, JoinTest* test) {
  return fuser.is_private(tensor) ? test(conv, fuser.tensors()) : "its input is needed elsewhere too";
}

// The convolution that makes `tensor`, taken out of the list to be rewritten, if the node may join it.
std::optional<ConvGroup> join(Fuser& fuser, const Node& node, int tensor, JoinTest* test) {
  const ConvGroup* conv = fuser.producer<ConvGroup>(tensor);
  if (!conv) return std::nullopt;
  const Reason reason = refusal_to_join(fuser, tensor, *conv, test);
  if (reason == kLegal) return fuser.take_producer<ConvGroup>(tensor);
  fuser.note_refusal(node.number, reason);
  return std::nullopt;
}

ConvGroup join_or_start(Fuser& fuser, const Node& node, int tensor, JoinTest* test) {
  std::optional<ConvGroup> conv = join(fuser, node, tensor, test);
  return conv ? std::move(*conv) : ConvGroup::passing_through(fuser.tensors(), tensor);
}

// The last node of the convolution that makes `tensor`, if that could add a residual; otherwise -1.
int last_node_of_adder(Fuser& fuser, int tensor) {
  const ConvGroup* conv = fuser.producer<ConvGroup>(tensor);
  return conv && refusal_to_join(fuser, tensor, *conv, refuse_residual) == kLegal ? conv->nodes.back() : -1;
}

// Adds a convolution whose last layer so far is the node's.
void end_layer(Fuser& fuser, const Node& node, ConvGroup conv) {
  const TensorSpec& output = fuser.tensors().spec(node.outputs[0]);
  if (output.is_quantized()) conv.roundings.push_back({conv.spec.epilogue.size(), output.quantization()});
  fuser.add(std::move(conv), node);
}

}  // namespace

void fuse_conv(Fuser& fuser, const Node& node, ConvGroup conv) {
  if (precede_resize(fuser, node, conv)) return;
  if (compose_with_producer(fuser, node, conv)) return end_layer(fuser, node, std::move(conv));
  widen_producers(fuser, conv);
  read_through<ReadThroughPadding>(fuser, conv.sources[0], conv);
  read_through<ReadThroughUnpool>(fuser, conv.sources[0], conv);
  read_through<ReadThroughChannels>(fuser, conv.sources[0], conv);
  if (!split_off_resized_sources(fuser, node, conv)) end_layer(fuser, node, std::move(conv));
}

void fuse_pointwise(Fuser& fuser, const Node& node, const Pointwise& op) {
  ConvGroup conv = join_or_start(fuser, node, node.inputs[0], refuse_pointwise);
  conv.spec.epilogue.push_back(op);
  end_layer(fuser, node, std::move(conv));
}

void fuse_scale(Fuser& fuser, const Node& node, int factors, const Clamp& activation) {
  ConvGroup conv = join_or_start(fuser, node, node.inputs[0], refuse_pointwise);
  conv.spec.epilogue.push_back(
      {.kind = PointwiseKind::kScale, .factors = fuser.tensors().values(factors, 1)});
  conv.spec.add_clamp(activation);
  end_layer(fuser, node, std::move(conv));
}

void fuse_shift(Fuser& fuser, const Node& node, int terms, const Clamp& activation) {
  ConvGroup conv = join_or_start(fuser, node, node.inputs[0], refuse_pointwise);
  const std::vector<float> values = fuser.tensors().values(terms, conv.spec.channels);
  // It is free as part of the bias, unless a rounding lies between, or weights that change from run to run
  // bring the bias along anew.
  if (conv.spec.has_activation() || conv.is_quantized() || !conv.has_fixed_weights(fuser.tensors())) {
    conv.spec.epilogue.push_back({.kind = PointwiseKind::kShift, .factors = values});
  } else {
    conv.shift.resize(values.size());
    std::transform(values.begin(), values.end(), conv.shift.begin(), conv.shift.begin(), std::plus());
  }
  conv.spec.add_clamp(activation);
  end_layer(fuser, node, std::move(conv));
}

void fuse_sum(Fuser& fuser, const Node& node, int first, int second, const Clamp& activation) {
  // Of two convolutions the later one adds, so that the order of the rest stays as it is.
  if (last_node_of_adder(fuser, second) > last_node_of_adder(fuser, first)) std::swap(first, second);
  ConvGroup conv = join_or_start(fuser, node, first, refuse_residual);
  conv.residual = second;
  conv.spec.residual_channels = conv.spec.channels;
  read_through<AddFewerChannels>(fuser, second, conv);
  conv.spec.epilogue.push_back({.kind = PointwiseKind::kAddResidual});
  conv.spec.add_clamp(activation);
  end_layer(fuser, node, std::move(conv));
}

bool fuse_crop(Fuser& fuser, const Node& node, int64_t top, int64_t left) {
  const Shape& input = fuser.tensors().shape(node.inputs[0]);
  const Shape& output = fuser.tensors().shape(node.outputs[0]);
  if (input[kBatch] != output[kBatch] || input[kChannels] != output[kChannels]) return false;
  std::optional<ConvGroup> conv = join(fuser, node, node.inputs[0], refuse_crop);
  if (!conv) return false;
  // The convolution need not compute what is cropped away.
  const auto crop = [&](ConvAxis& axis, int64_t first, int64_t size) {
    axis.output = size;
    axis.pad += conv->spec.kind == ConvKind::kTransposed ? first : -first * axis.stride;
  };
  crop(conv->spec.y, top, output[kHeight]);
  crop(conv->spec.x, left, output[kWidth]);
  fuser.add(std::move(*conv), node);
  return true;
}

}  // namespace tflite_ops
