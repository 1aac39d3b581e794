// CONCATENATION of any number of images, along the channels.
#include <algorithm>

#include "fusion/fuser.h"
#include "fusion/groups/copy.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

class ConcatenationLayer final : public Layer {
 public:
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& first = tensors.image_shape(node.inputs[0], "an input");
    Shape joined = first;
    joined[kChannels] = 0;
    for (int input : node.inputs) {
      const Shape& shape = tensors.image_shape(input, "an input");
      if (!std::equal(shape.begin(), shape.end() - 1, first.begin()))
        fail("shapes ", first, " and ", shape, " may differ only in their channels");
      joined[kChannels] += shape[kChannels];
    }
    return joined;
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node& node, const Tensors& tensors) const override {
    const auto is_like_output = [&](int input) {
      return tensors.spec(input).quantization() == tensors.spec(node.outputs[0]).quantization();
    };
    return std::all_of(node.inputs.begin(), node.inputs.end(), is_like_output) ? Numbers::kAny
                                                                               : Numbers::kReals;
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Tensors& tensors = fuser.tensors();
    CopyGroup copy(tensors, node.inputs[0]);
    copy.sources = node.inputs;
    copy.spec.sources.clear();
    for (int input : node.inputs) copy.spec.sources.push_back(ChannelSpan::all(tensors.channels(input)));
    copy.spec.channels = tensors.channels(node.outputs[0]);
    fuser.add(std::move(copy), node);
  }
};

}  // namespace

Node read_concatenation(const BuiltinReader& node) {
  const auto& options = node.options<abi::ConcatenationParams>();
  std::vector<int> inputs = {node.image(0)};
  for (int i = 1; i < node.input_count(); ++i) inputs.push_back(node.image(i));
  require(options.axis == int{kChannels} || options.axis == -1, "it does not join along the channels");
  require(options.activation == 0, "it has an activation");
  return node.make(inputs, std::make_shared<ConcatenationLayer>());
}

}  // namespace tflite_ops
