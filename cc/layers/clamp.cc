// RELU, RELU6 and RELU_N1_TO_1.
#include "fusion/conversions.h"
#include "fusion/rules.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

class ClampLayer final : public Layer {
 public:
  explicit ClampLayer(const Clamp& bounds) : bounds_(bounds) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape(node.inputs[0]);
  }

  // XNNPACK too folds a clamp into the layer before it.
  Work unfused_work(const Node&, const Tensors&) const override { return {}; }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    return levels_if_exact(node, tensors);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_pointwise(fuser, node, {.kind = PointwiseKind::kClamp, .bounds = bounds_});
  }

 private:
  Clamp bounds_;
};

Node read_clamp(const BuiltinReader& node, const char* activation) {
  return node.make({node.image_or_vectors(0)}, std::make_shared<ClampLayer>(activation_named(activation)));
}

}  // namespace

Node read_relu(const BuiltinReader& node) { return read_clamp(node, "relu"); }
Node read_relu6(const BuiltinReader& node) { return read_clamp(node, "relu6"); }
Node read_relu_n1_to_1(const BuiltinReader& node) { return read_clamp(node, "relu_n1_to_1"); }

}  // namespace tflite_ops
