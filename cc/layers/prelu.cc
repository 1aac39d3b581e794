// PRELU: x, slopes -> y.
#include "fusion/conversions.h"
#include "fusion/rules.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

class PreluLayer final : public Layer {
 public:
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape_for(node.inputs[0], node.inputs[1]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    // XNNPACK has no quantized one, and the runtime's own takes several cycles over each value.
    constexpr double kQuantizedPasses = 16;
    return {.bytes = pass_over(tensors, node).bytes *
                     (tensors.spec(node.inputs[0]).is_quantized() ? kQuantizedPasses : 1)};
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    return levels_if_exact(node, tensors, greater(tensors.largest_value(node.inputs[1]), 1.0f));
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_pointwise(fuser, node,
                   {.kind = PointwiseKind::kPrelu, .factors = fuser.tensors().values(node.inputs[1], 1)});
  }
};

}  // namespace

Node read_prelu(const BuiltinReader& node) {
  require(node.is_per_channel(1, 0), "its slopes are not a constant for each channel");
  return node.make({node.image(0), node.constant(1)}, std::make_shared<PreluLayer>());
}

}  // namespace tflite_ops
