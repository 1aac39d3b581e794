// RESHAPE between vectors and images of one pixel, which are the same to us.
#include "fusion/fuser.h"
#include "fusion/groups/copy.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

constexpr int64_t kInferred = -1;

class ReshapeLayer final : public Layer {
 public:
  ReshapeLayer(int64_t batch, int64_t channels) : batch_(batch), channels_(channels) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& input = tensors.image_shape(node.inputs[0]);
    const Shape wanted = {batch_ == kInferred ? input[kBatch] : batch_, 1, 1, channels_};
    if (input != wanted) fail("the input has shape ", input, ", but must have ", wanted);
    return input;
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kAny; }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuser.add(CopyGroup(fuser.tensors(), node.inputs[0]), node);
  }

 private:
  int64_t batch_, channels_;
};

}  // namespace

Node read_reshape(const BuiltinReader& node) {
  const int input = node.pixel(0);
  node.require_same_quantization();
  const Shape from = node.shape(0);
  const Shape to = node.integers(1, node.gives_vectors() ? kVectorRank : kImageRank);
  const bool keeps_batch =
      to.front() == kInferred || (to.front() == from.front() && !node.is_open(0, kBatch));
  const bool has_one_pixel = to.size() == kVectorRank || (to[kHeight] == 1 && to[kWidth] == 1);
  require(keeps_batch && has_one_pixel && to.back() == from.back(),
          "it does more than add or drop axes of 1");
  return node.make({input}, std::make_shared<ReshapeLayer>(to.front(), to.back()), to.size());
}

}  // namespace tflite_ops
