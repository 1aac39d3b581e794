// LOGISTIC. It has a step of its own, since in an epilogue it would double the size of every tile.
#include "layers/logistic.h"

#include <cmath>

#include "fusion/groups/quantized.h"
#include "kernels/f32/kernels.h"
#include "kernels/table.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

constexpr char kLogistic[] = "logistic";

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

RowMapGroup map_of(const char* name, LogisticKernel* kernel, const Tensors& tensors, int image) {
  const int64_t count = tensors.shape(image)[kWidth] * tensors.channels(image);
  const auto map = [=](const void* input, void* output, void*) {
    kernel(static_cast<const float*>(input), static_cast<float*>(output), count);
  };
  return {name, image, map};
}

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
    fuser.add(map_of(kLogistic, f32_kernels().logistic, fuser.tensors(), node.inputs[0]), node);
  }
};

}  // namespace

bool fuse_swish(Fuser& fuser, const Node& product, int image, int gate) {
  const RowMapGroup* map = fuser.producer<RowMapGroup>(gate);
  if (!map || map->kernel != kLogistic || map->input != image || !fuser.is_private(gate)) return false;
  RowMapGroup swish = map_of("swish", f32_kernels().swish, fuser.tensors(), image);
  swish.nodes = map->nodes;
  fuser.add(std::move(swish), product);
  return true;
}

Node read_logistic(const BuiltinReader& node) {
  return node.make({node.image_or_vectors(0)}, std::make_shared<LogisticLayer>());
}

}  // namespace tflite_ops
