// MUL, by a constant for each channel or of two images.
#include "fusion/conversions.h"
#include "fusion/groups/arithmetic.h"
#include "fusion/rules.h"
#include "layers/list.h"
#include "layers/logistic.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

// x, factors -> y
class ScaleLayer final : public Layer {
 public:
  explicit ScaleLayer(const Clamp& activation) : activation_(activation) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape_for(node.inputs[0], node.inputs[1]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    return levels_if_exact(node, tensors, tensors.largest_value(node.inputs[1]));
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_scale(fuser, node, node.inputs[1], activation_);
  }

 private:
  Clamp activation_;
};

// a, b -> y
class ProductLayer final : public Layer {
 public:
  explicit ProductLayer(const Clamp& activation) : activation_(activation) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return broadcast_shape(tensors, node.inputs[0], node.inputs[1]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Tensors& tensors = fuser.tensors();
    for (int image : {0, 1}) {
      const int factors = node.inputs[1 - image];
      if (!activation_.active() && fuse_swish(fuser, node, node.inputs[image], factors)) return;
      if (tensors.shape(factors) != Shape{1, 1, 1, tensors.channels(node.inputs[image])}) continue;
      // As the weights of a 1x1 depthwise convolution, whose epilogue can then take the layers that follow.
      ConvGroup conv = ConvGroup::passing_through(tensors, node.inputs[image]);
      conv.weights = factors;
      conv.spec.add_clamp(activation_);
      return fuser.add(std::move(conv), node);
    }
    fuser.add(ArithmeticGroup(Arithmetic::kMultiply, node.inputs, activation_), node);
  }

 private:
  Clamp activation_;
};

}  // namespace

Node read_mul(const BuiltinReader& node) {
  const Clamp activation = activation_from_code(node.options<abi::ArithmeticParams>().activation);
  for (int image : {0, 1}) {
    if (node.is_per_channel(1 - image, image))
      return node.make({node.image_or_vectors(image), node.constant(1 - image)},
                       std::make_shared<ScaleLayer>(activation));
  }
  return node.make({node.image(0), node.image(1)}, std::make_shared<ProductLayer>(activation));
}

}  // namespace tflite_ops
