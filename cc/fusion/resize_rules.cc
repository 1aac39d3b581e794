#include "fusion/resize_rules.h"

#include <utility>

#include "fusion/groups/arithmetic.h"
#include "fusion/groups/resample.h"

namespace tflite_ops {
namespace {

// A 1x1 convolution commutes with a resize, whose weights add up to one. Before one that enlarges, it has
// fewer pixels to work on.
struct PrecedeResize {
  static bool matches(const ResampleGroup& resize, const ConvGroup& conv, const Tensors& tensors) {
    return resize.enlarges(tensors) && conv.spec.is_dense_1x1();
  }

  static Reason refusal(const ResampleGroup& resize, const ConvGroup& conv, Fuser& fuser) {
    if (!fuser.is_private(resize.outputs[0]))
      return "its output is needed by more than the convolution after it";
    if (conv.spec.channels > conv.spec.input_channels()) return "the convolution after it adds channels";
    return kLegal;
  }

  static void rewrite(ResampleGroup resize, ConvGroup conv, const Node& node, Fuser& fuser) {
    Shape shape = fuser.tensors().shape(resize.input);
    shape[kChannels] = conv.spec.channels;
    conv.sources = {resize.input};
    conv.spec.y = {.input = shape[kHeight], .output = shape[kHeight]};
    conv.spec.x = {.input = shape[kWidth], .output = shape[kWidth]};
    resize.input = fuser.tensors().add({TensorSpec{Type::kFloat32, shape}});
    // An activation does not commute, so it stays last.
    std::vector<Pointwise> activation = std::exchange(conv.spec.epilogue, {});
    fuser.add(std::move(conv), node, {resize.input});
    if (activation.empty()) return fuser.add(std::move(resize), node);
    const int resized = fuser.tensors().add({fuser.tensors().spec(node.outputs[0])});
    fuser.add(std::move(resize), node, {resized});
    ConvGroup last = ConvGroup::passing_through(fuser.tensors(), resized);
    last.spec.epilogue = std::move(activation);
    fuser.add(std::move(last), node);
  }
};

// A concatenated source that was resized from one pixel, as DeepLab's image pooling is, gives every output
// pixel the same sums. So they are computed once, and added.
struct SplitOffPooledSource {
  static bool matches(const ResampleGroup& resize, const ConvGroup& conv, const Tensors& tensors) {
    const Shape& input = tensors.shape(resize.input);
    return input[kHeight] == 1 && input[kWidth] == 1 && conv.sources.size() > 1 && conv.spec.is_dense_1x1();
  }

  static Reason refusal(const ConvGroup& conv, const Tensors& tensors) {
    return conv.has_fixed_weights(tensors) ? kLegal : "the convolution after it has weights that change";
  }

  static void rewrite(ResampleGroup resize, size_t source, ConvGroup conv, const Node& node, Fuser& fuser) {
    // So far the epilogue holds at most the node's own activation, which must follow the sum.
    const Clamp activation = conv.spec.epilogue.empty() ? Clamp{} : conv.spec.epilogue[0].bounds;
    conv.spec.epilogue.clear();
    ConvGroup pooled = conv;
    for (size_t i = 0; i < conv.sources.size(); ++i) {
      pooled.kept_inputs.insert(pooled.kept_inputs.end(), conv.spec.sources[i].count, i == source);
      conv.kept_inputs.insert(conv.kept_inputs.end(), conv.spec.sources[i].count, i != source);
    }
    pooled.sources = {resize.input};
    pooled.spec.sources = {conv.spec.sources[source]};
    pooled.spec.y = {};
    pooled.spec.x = {};
    pooled.nodes = resize.nodes;
    conv.sources.erase(conv.sources.begin() + source);
    conv.spec.sources.erase(conv.spec.sources.begin() + source);
    conv.bias = kNoTensor;

    const TensorSpec output = fuser.tensors().spec(node.outputs[0]);
    const int shared =
        fuser.tensors().add({TensorSpec{Type::kFloat32, {output.shape[kBatch], 1, 1, conv.spec.channels}}});
    const int rest = fuser.tensors().add({output});
    fuser.add(std::move(pooled), node, {shared});
    fuser.add(std::move(conv), node, {rest});
    fuser.add(ArithmeticGroup(Arithmetic::kAdd, {rest, shared}, activation), node);
  }
};

}  // namespace

bool precede_resize(Fuser& fuser, const Node& node, const ConvGroup& conv) {
  const ResampleGroup* resize = fuser.producer<ResampleGroup>(conv.sources[0]);
  if (!resize || !PrecedeResize::matches(*resize, conv, fuser.tensors())) return false;
  if (const Reason reason = PrecedeResize::refusal(*resize, conv, fuser)) {
    fuser.note_refusal(resize->nodes.front(), reason);
    return false;
  }
  PrecedeResize::rewrite(*resize, conv, node, fuser);
  return true;
}

bool split_off_pooled_source(Fuser& fuser, const Node& node, const ConvGroup& conv) {
  for (size_t source = 0; source < conv.sources.size(); ++source) {
    const ResampleGroup* resize = fuser.producer<ResampleGroup>(conv.sources[source]);
    if (!resize || !SplitOffPooledSource::matches(*resize, conv, fuser.tensors())) continue;
    if (const Reason reason = SplitOffPooledSource::refusal(conv, fuser.tensors())) {
      fuser.note_refusal(resize->nodes.front(), reason);
      return false;
    }
    SplitOffPooledSource::rewrite(*resize, source, conv, node, fuser);
    return true;
  }
  return false;
}

}  // namespace tflite_ops
