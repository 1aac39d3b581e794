// HARD_SWISH: x times (x + 3) / 6, with that factor clamped between 0 and 1.
#include "fusion/rules.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

class HardSwishLayer final : public Layer {
 public:
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape(node.inputs[0]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_pointwise(fuser, node, {.kind = PointwiseKind::kHardSwish});
  }
};

}  // namespace

Node read_hard_swish(const BuiltinReader& node) {
  return node.make({node.image_or_vectors(0)}, std::make_shared<HardSwishLayer>());
}

}  // namespace tflite_ops
