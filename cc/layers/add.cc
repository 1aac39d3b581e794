// ADD, of a constant for each channel or of two images.
#include "fusion/groups/copy.h"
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

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_shift(fuser, node, node.inputs[1], activation_);
  }

 private:
  Clamp activation_;
};

// The tensor itself if it has the shape of the node's output, or else a copy that repeats it.
int broadcast(Fuser& fuser, const Node& node, int tensor) {
  const Shape shape = fuser.tensors().shape(node.outputs[0]);
  if (fuser.tensors().shape(tensor) == shape) return tensor;
  CopyGroup copy(fuser.tensors(), tensor);
  for (size_t i : {kBatch, kHeight, kWidth}) {
    CopyAxis& axis = copy.spec.axes[i];
    axis.output = shape[i];
    axis.step = axis.input == axis.output ? 1 : 0;
  }
  const int repeated = fuser.tensors().add({TensorSpec{Type::kFloat32, shape}});
  fuser.add(std::move(copy), node, {repeated});
  return repeated;
}

// a, b -> y
class SumLayer final : public Layer {
 public:
  explicit SumLayer(const Clamp& activation) : activation_(activation) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& a = tensors.image_shape(node.inputs[0], "the first input");
    const Shape& b = tensors.image_shape(node.inputs[1], "the second input");
    Shape sum = a;
    for (size_t axis = 0; axis < kImageRank; ++axis) {
      const bool broadcasts = axis != kChannels && (a[axis] == 1 || b[axis] == 1);
      if (a[axis] != b[axis] && !broadcasts) fail("shapes ", a, " and ", b, " do not match");
      if (a[axis] == 1) sum[axis] = b[axis];
    }
    return sum;
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const int first = broadcast(fuser, node, node.inputs[0]);
    const int second = broadcast(fuser, node, node.inputs[1]);
    fuse_sum(fuser, node, first, second, activation_);
  }

 private:
  Clamp activation_;
};

}  // namespace

Node read_add(const BuiltinReader& node) {
  const Clamp activation = activation_from_code(node.options<abi::ArithmeticParams>().activation);
  for (int image : {0, 1}) {
    if (node.is_per_channel(1 - image, image))
      return node.make({node.image(image), node.constant(1 - image)},
                       std::make_shared<ShiftLayer>(activation));
  }
  const std::vector<int> inputs = {node.image(0), node.image(1)};
  require(node.shape(0)[kChannels] == node.shape(1)[kChannels], "it broadcasts along the channels");
  return node.make(inputs, std::make_shared<SumLayer>(activation));
}

}  // namespace tflite_ops
