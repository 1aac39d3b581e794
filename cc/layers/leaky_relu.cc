// LEAKY_RELU: a PRELU whose one slope is an option.
#include <cmath>

#include "fusion/conversions.h"
#include "fusion/rules.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

// The runtime's TfLiteLeakyReluParams.
struct LeakyReluParams {
  float alpha;
};

class LeakyReluLayer final : public Layer {
 public:
  explicit LeakyReluLayer(float slope) : slope_(slope) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape(node.inputs[0]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    return levels_if_exact(node, tensors, greater(std::abs(slope_), 1.0f));
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuse_pointwise(fuser, node, {.kind = PointwiseKind::kPrelu, .factors = {slope_}});
  }

 private:
  float slope_;
};

}  // namespace

Node read_leaky_relu(const BuiltinReader& node) {
  return node.make({node.image_or_vectors(0)},
                   std::make_shared<LeakyReluLayer>(node.options<LeakyReluParams>().alpha));
}

}  // namespace tflite_ops
