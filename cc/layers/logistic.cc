// LOGISTIC. It has a step of its own, since in an epilogue it would double the size of every tile.
#include "fusion/fuser.h"
#include "fusion/groups/row_map.h"
#include "kernels/f32/kernels.h"
#include "kernels/table.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

class LogisticLayer final : public Layer {
 public:
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape(node.inputs[0]);
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Shape& shape = fuser.tensors().shape(node.inputs[0]);
    const auto map = [kernel = f32_kernels().logistic, count = shape[kWidth] * shape[kChannels]](
                         const float* input, void* output, void*) {
      kernel(input, static_cast<float*>(output), count);
    };
    fuser.add(RowMapGroup("logistic", node.inputs[0], map), node);
  }
};

}  // namespace

Node read_logistic(const BuiltinReader& node) {
  return node.make({node.image_or_vectors(0)}, std::make_shared<LogisticLayer>());
}

}  // namespace tflite_ops
