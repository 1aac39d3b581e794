// PAD and PADV2, with a constant value: x, value? -> y.
#include "fusion/fuser.h"
#include "fusion/groups/copy.h"
#include "layers/list.h"
#include "ops/window/options.h"

namespace tflite_ops {
namespace {

class PadLayer final : public Layer {
 public:
  PadLayer(Shape before, Shape after) : before_(std::move(before)), after_(std::move(after)) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    Shape shape = tensors.image_shape(node.inputs[0]);
    for (size_t axis = 0; axis < kImageRank; ++axis) shape[axis] += before_[axis] + after_[axis];
    return shape;
  }

  // XNNPACK too lets a convolution read through padding of the height and width.
  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return before_[kChannels] + after_[kChannels] == 0 && node.inputs.size() == 1 ? Work{}
                                                                                  : pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kAny; }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Shape& shape = fuser.tensors().shape(node.outputs[0]);
    CopyGroup copy(fuser.tensors(), node.inputs[0]);
    copy.spec.fill = node.inputs.size() > 1 ? fuser.tensors().values(node.inputs[1], 1)[0] : 0;
    copy.only_pads_zeros = copy.spec.fill == 0;
    for (size_t axis : {kBatch, kHeight, kWidth}) {
      copy.spec.axes[axis].output = shape[axis];
      copy.spec.axes[axis].offset = -before_[axis];
    }
    const auto insert_zeros = [&](size_t place, int64_t channels) {
      if (channels == 0) return;
      copy.sources.insert(copy.sources.begin() + place, kNoTensor);
      copy.spec.sources.insert(copy.spec.sources.begin() + place, ChannelSpan::zeros(channels));
    };
    insert_zeros(1, after_[kChannels]);
    insert_zeros(0, before_[kChannels]);
    copy.spec.channels = shape[kChannels];
    fuser.add(std::move(copy), node);
  }

 private:
  Shape before_, after_;
};

}  // namespace

Node read_pad(const BuiltinReader& node) {
  std::vector<int> inputs = {node.image(0)};
  node.require_same_quantization();
  if (node.has_input(2)) {
    require(count_elements(node.shape(2)) == 1, "it has more than one value to pad with");
    inputs.push_back(node.constant(2));
  }
  const Shape sizes = node.integers(1, 2 * kImageRank);
  Shape before, after;
  for (size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i] >= 0 && sizes[i] <= kMaxWindow, "its padding is negative or huge");
    (i % 2 ? after : before).push_back(sizes[i]);
  }
  return node.make(inputs, std::make_shared<PadLayer>(before, after));
}

}  // namespace tflite_ops
