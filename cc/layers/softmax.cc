// SOFTMAX over the channels.
#include "fusion/fuser.h"
#include "fusion/groups/row_map.h"
#include "kernels/f32/kernels.h"
#include "kernels/table.h"
#include "layers/list.h"
#include "ops/rows.h"

namespace tflite_ops {
namespace {

// The runtime's TfLiteSoftmaxParams.
struct SoftmaxParams {
  float beta;
};

// The kernel has a pixel in each lane. With more channels, one that has a channel in each is faster.
constexpr int64_t kMostChannels = 64;

class SoftmaxLayer final : public Layer {
 public:
  explicit SoftmaxLayer(float beta) : beta_(beta) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    return tensors.image_shape(node.inputs[0]);
  }

  // XNNPACK goes over each pixel three times.
  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return {.bytes = 3 * pass_over(tensors, node).bytes};
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Shape& shape = fuser.tensors().shape(node.inputs[0]);
    const SoftmaxRun row = {.pixels = shape[kWidth], .channels = shape[kChannels], .beta = beta_};
    const auto map = [kernel = f32_kernels().softmax, row](const void* input, void* output, void* scratch) {
      SoftmaxRun run = row;
      run.input = static_cast<const float*>(input);
      run.output = static_cast<float*>(output);
      run.planes = static_cast<float*>(scratch);
      kernel(run);
    };
    fuser.add(RowMapGroup("softmax", node.inputs[0], map, shape[kChannels] * kCacheLine), node);
  }

 private:
  float beta_;
};

}  // namespace

Node read_softmax(const BuiltinReader& node) {
  const int image = node.image(0);
  const float beta = node.options<SoftmaxParams>().beta;
  require(beta > 0, "its beta is not positive");
  require(node.shape(0)[kChannels] <= kMostChannels, "the runtime is faster with this many channels");
  return node.make({image}, std::make_shared<SoftmaxLayer>(beta));
}

}  // namespace tflite_ops
