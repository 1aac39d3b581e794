#include "fusion/mean_rules.h"

#include "fusion/groups/arithmetic.h"
#include "fusion/groups/conv.h"
#include "fusion/groups/resample.h"

namespace tflite_ops {
namespace {

// Reads past a resize that keeps the mean.
ResampleGroup mean_of(Fuser& fuser, int image) {
  const ResampleGroup* resize = fuser.producer<ResampleGroup>(image);
  const int source = resize && resize->keeps_mean ? resize->input : image;
  const auto whole = [&](size_t axis) {
    const int64_t size = fuser.tensors().shape(source)[axis];
    return Axis{.full = size, .kernel = size};
  };
  ResampleGroup mean = ResampleGroup::averaging(source, whole(kHeight), whole(kWidth));
  if (source != image && fuser.is_private(image)) mean.nodes = resize->nodes;
  return mean;
}

// Whether it has a pass of its own, only to add two images.
bool is_lone_sum(const ConvGroup& conv) {
  const ConvSpec& spec = conv.spec;
  const bool passes_through = conv.is_elementwise() && conv.weights == kNoTensor;
  return passes_through && conv.residual != kNoTensor && spec.residual_channels == spec.channels &&
         spec.epilogue.size() == 1;
}

}  // namespace

void fuse_mean(Fuser& fuser, const Node& node) {
  const int image = node.inputs[0];
  const ConvGroup* sum = fuser.producer<ConvGroup>(image);
  if (!sum || !is_lone_sum(*sum) || !fuser.is_private(image)) return fuser.add(mean_of(fuser, image), node);
  // The mean of a sum is the sum of the means.
  ArithmeticGroup total(Arithmetic::kAdd, {}, {});
  total.nodes = sum->nodes;
  const TensorSpec mean = fuser.tensors().spec(node.outputs[0]);
  for (int term : {sum->sources[0], sum->residual}) {
    total.inputs.push_back(fuser.tensors().add({mean}));
    fuser.add(mean_of(fuser, term), node, {total.inputs.back()});
  }
  fuser.add(std::move(total), node);
}

}  // namespace tflite_ops
