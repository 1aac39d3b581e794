// ARG_MAX over the channels: scores -> classes, [batch, height, width]. The first of equal scores wins.
#include "fusion/fuser.h"
#include "fusion/groups/row_map.h"
#include "kernels/f32/kernels.h"
#include "kernels/i8/kernels.h"
#include "kernels/table.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

class ArgMaxLayer final : public Layer {
 public:
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& scores = tensors.image_shape(node.inputs[0]);
    if (scores[kChannels] == 0) fail("the input has shape ", scores, ", but must have a channel");
    return {scores[kBatch], scores[kHeight], scores[kWidth]};
  }

  // XNNPACK has none, and the runtime's own takes a few cycles over each score.
  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    constexpr double kPasses = 8;
    return {.bytes = kPasses * pass_over(tensors, node).bytes};
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    return kLevelArgMaxChannels.contains(tensors.channels(node.inputs[0])) ? Numbers::kLevels
                                                                           : Numbers::kReals;
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Shape shape = fuser.tensors().shape(node.inputs[0]);
    const Type type = fuser.tensors().spec(node.outputs[0]).type;
    if (fuser.tensors().spec(node.inputs[0]).is_quantized()) {
      const auto map = [kernel = i8_kernels().arg_max, shape, type](const void* scores, void* classes,
                                                                    void*) {
        kernel(static_cast<const uint8_t*>(scores), shape[kWidth], shape[kChannels], type, classes);
      };
      return fuser.add(RowMapGroup("argmax", node.inputs[0], map), node);
    }
    ArgMaxKernel* kernel = f32_kernels().arg_max(type);
    const auto map = [kernel, shape](const void* scores, void* classes, void*) {
      kernel(static_cast<const float*>(scores), shape[kWidth], shape[kChannels], classes);
    };
    fuser.add(RowMapGroup("argmax", node.inputs[0], map), node);
  }
};

}  // namespace

Node read_arg_max(const BuiltinReader& node) {
  const int image = node.image(0);
  const int64_t axis = node.integers(1, 1)[0];
  require(axis == int{kChannels} || axis == -1, "it does not go along the channels");
  return node.make({image}, std::make_shared<ArgMaxLayer>(), {Type::kInt32, Type::kInt64});
}

}  // namespace tflite_ops
