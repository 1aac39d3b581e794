// AVERAGE_POOL_2D, and MEAN over the height and width: x -> y. Padding does not count.
#include <algorithm>
#include <optional>

#include "fusion/groups/resample.h"
#include "fusion/mean_rules.h"
#include "layers/list.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

// The runtime's TfLiteReducerParams: a bool.
struct ReducerParams {
  uint8_t keep_dims;
};

class AverageLayer final : public Layer {
 public:
  // With no window, it takes the whole image.
  explicit AverageLayer(std::optional<WindowOptions> window) : window_(std::move(window)) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& input = tensors.image_shape(node.inputs[0]);
    if (input[kHeight] == 0 || input[kWidth] == 0)
      fail("the input has shape ", input, ", but must have a pixel");
    return {input[kBatch], windows(input, kHeight).pooled, windows(input, kWidth).pooled, input[kChannels]};
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override {
    return window_ ? Numbers::kLevelsAsFloats : Numbers::kReals;
  }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Shape& input = fuser.tensors().shape(node.inputs[0]);
    const Axis y = windows(input, kHeight);
    const Axis x = windows(input, kWidth);
    const auto is_whole = [](const Axis& axis) {
      return axis.pooled == 1 && real_taps(axis, 0).size() == axis.full;
    };
    if (is_whole(y) && is_whole(x)) return fuse_mean(fuser, node);
    fuser.add(ResampleGroup::averaging(node.inputs[0], y, x), node);
  }

 private:
  Axis windows(const Shape& input, size_t axis) const {
    if (window_) return shrinking_axis(*window_, axis - kHeight, input[axis]);
    return {.full = input[axis], .kernel = input[axis]};
  }

  std::optional<WindowOptions> window_;
};

}  // namespace

Node read_average_pool(const BuiltinReader& node) {
  const int image = node.image(0);
  const WindowOptions window = pool_options(node.options<abi::PoolParams>());
  require(!window.activation.active(), "it has an activation");
  return node.make({image}, std::make_shared<AverageLayer>(window));
}

Node read_mean(const BuiltinReader& node) {
  const int image = node.image(0);
  Shape axes = node.integers(1, 2);
  for (int64_t& axis : axes) axis += axis < 0 ? kImageRank : 0;
  std::sort(axes.begin(), axes.end());
  require(axes == Shape{kHeight, kWidth}, "it is not over the height and width");
  const size_t rank = node.options<ReducerParams>().keep_dims ? kImageRank : kVectorRank;
  return node.make({image}, std::make_shared<AverageLayer>(std::nullopt), rank);
}

}  // namespace tflite_ops
