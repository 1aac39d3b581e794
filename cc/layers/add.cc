// ADD, of a constant for each channel or of two images.
#include "fusion/conversions.h"
#include "fusion/groups/arithmetic.h"
#include "fusion/rules.h"
#include "layers/list.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

// x, terms -> y
class ShiftLayer final : public Layer {
 public:
  explicit ShiftLayer(const Clamp& activation) : activation_(activation) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape_for(node.inputs[0], node.inputs[1]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    // A term counts like a second image whose farthest level it is.
    const float steps =
        tensors.largest_value(node.inputs[1]) / (UINT8_MAX * tensors.spec(node.inputs[0]).scale);
    return levels_if_exact(node, tensors, greater(steps, 1.0f));
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_shift(fuser, node, node.inputs[1], activation_);
  }

 private:
  Clamp activation_;
};

// a, b -> y
class SumLayer final : public Layer {
 public:
  explicit SumLayer(const Clamp& activation) : activation_(activation) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return broadcast_shape(tensors, node.inputs[0], node.inputs[1]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    const bool broadcasts = tensors.shape(node.inputs[0]) != tensors.shape(node.inputs[1]);
    return broadcasts ? Numbers::kReals : levels_if_exact(node, tensors);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    if (fuser.tensors().shape(node.inputs[0]) == fuser.tensors().shape(node.inputs[1]))
      return fuse_sum(fuser, node, node.inputs[0], node.inputs[1], activation_);
    fuser.add(ArithmeticGroup(Arithmetic::kAdd, node.inputs, activation_), node);
  }

 private:
  Clamp activation_;
};

}  // namespace

Node read_add(const BuiltinReader& node) {
  const Clamp activation = activation_from_code(node.options<abi::ArithmeticParams>().activation);
  for (int image : {0, 1}) {
    if (node.is_per_channel(1 - image, image))
      return node.make({node.image_or_vectors(image), node.constant(1 - image)},
                       std::make_shared<ShiftLayer>(activation));
  }
  return node.make({node.image(0), node.image(1)}, std::make_shared<SumLayer>(activation));
}

}  // namespace tflite_ops
