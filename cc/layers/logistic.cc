// LOGISTIC. It has a step of its own, since in an epilogue it would double the size of every tile.
#include <cmath>

#include "fusion/fuser.h"
#include "fusion/groups/quantized.h"
#include "kernels/f32/kernels.h"
#include "kernels/table.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

class LogisticLayer final : public Layer {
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
      return fuser.add(look_up_group(fuser.tensors(), node.inputs[0], node.outputs[0], logistic), node);
    const Shape& shape = fuser.tensors().shape(node.inputs[0]);
    const auto map = [kernel = f32_kernels().logistic, count = shape[kWidth] * shape[kChannels]](
                         const void* input, void* output, void*) {
      kernel(static_cast<const float*>(input), static_cast<float*>(output), count);
    };
    fuser.add(RowMapGroup("logistic", node.inputs[0], map), node);
  }
};

}  // namespace

Node read_logistic(const BuiltinReader& node) {
  return node.make({node.image_or_vectors(0)}, std::make_shared<LogisticLayer>());
}

}  // namespace tflite_ops
