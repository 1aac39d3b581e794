// HARD_SWISH: x times (x + 3) / 6, with that factor clamped between 0 and 1.
#include <algorithm>

#include "fusion/groups/quantized.h"
#include "fusion/rules.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

double hard_swish(double x) { return x * std::clamp((x + 3) / 6, 0.0, 1.0); }

class HardSwishLayer final : public Layer {
 public:
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape(node.inputs[0]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kLevels; }

  void fuse(const Node& node, Fuser& fuser) const override {
    if (fuser.tensors().spec(node.inputs[0]).is_quantized())
      return fuser.add(look_up_group(fuser.tensors(), node.inputs[0], node.outputs[0], hard_swish), node);
    fuse_pointwise(fuser, node, {.kind = PointwiseKind::kHardSwish});
  }
};

}  // namespace

Node read_hard_swish(const BuiltinReader& node) {
  return node.make({node.image_or_vectors(0)}, std::make_shared<HardSwishLayer>());
}

}  // namespace tflite_ops
