// MUL by a constant for each channel: x, factors -> y.
#include "fusion/rules.h"
#include "layers/list.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

class ScaleLayer final : public Layer {
 public:
  explicit ScaleLayer(const Clamp& activation) : activation_(activation) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape_for(node.inputs[0], node.inputs[1]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_scale(fuser, node, node.inputs[1], activation_);
  }

 private:
  Clamp activation_;
};

}  // namespace

Node read_mul(const BuiltinReader& node) {
  const Clamp activation = activation_from_code(node.options<abi::ArithmeticParams>().activation);
  const int image = node.is_per_channel(1, 0) ? 0 : 1;
  require(node.is_per_channel(1 - image, image), "neither factor is a constant for each channel");
  return node.make({node.image(image), node.constant(1 - image)}, std::make_shared<ScaleLayer>(activation));
}

}  // namespace tflite_ops
