// SLICE, and STRIDED_SLICE with steps of one: x -> y. If its ends are the SHAPE of an image, that image is a
// second input, which is only measured.
#include <algorithm>
#include <array>

#include "fusion/groups/copy.h"
#include "fusion/rules.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

constexpr int64_t kToTheEnd = INT32_MAX;

// A slice of one axis. Negative bounds count from the end, and bounds past the end stop there.
struct Bounds {
  int64_t begin = 0, end = kToTheEnd;
  bool must_fit = false;     // Whether a bound past the end is an error instead.
  bool is_measured = false;  // Whether `end` is the second input's size.

  Range within(int64_t size) const {
    if (must_fit && (begin > size || (end > size && end != kToTheEnd)))
      fail("the slice from ", begin, " to ", end, " does not fit an axis of size ", size);
    const auto resolve = [size](int64_t bound) {
      return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
    };
    return {resolve(begin), std::max(resolve(begin), resolve(end))};
  }
};

class SliceLayer final : public Layer {
 public:
  explicit SliceLayer(const std::array<Bounds, kImageRank>& bounds) : bounds_(bounds) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    Shape shape = tensors.image_shape(node.inputs[0]);
    for (size_t axis = 0; axis < kImageRank; ++axis) shape[axis] = range_of(node, tensors, axis).size();
    return shape;
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, {node.inputs[0]}, node.outputs);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kAny; }

  void fuse(const Node& node, Fuser& fuser) const override {
    const Shape input = fuser.tensors().shape(node.inputs[0]);
    const auto range = [&](size_t axis) { return range_of(node, fuser.tensors(), axis); };
    if (fuse_crop(fuser, node, range(kHeight).begin, range(kWidth).begin)) return;
    CopyGroup copy(fuser.tensors(), node.inputs[0]);
    for (size_t axis : {kBatch, kHeight, kWidth}) {
      copy.spec.axes[axis].output = range(axis).size();
      copy.spec.axes[axis].offset = range(axis).begin;
    }
    const Range channels = range(kChannels);
    copy.spec.sources = {
        {.first = channels.begin, .count = channels.size(), .pixel_stride = input[kChannels]}};
    copy.spec.channels = channels.size();
    fuser.add(std::move(copy), node);
  }

 private:
  Range range_of(const Node& node, const Tensors& tensors, size_t axis) const {
    Bounds bounds = bounds_[axis];
    if (bounds.is_measured) bounds.end = tensors.image_shape(node.inputs[1])[axis];
    return bounds.within(tensors.shape(node.inputs[0])[axis]);
  }

  std::array<Bounds, kImageRank> bounds_;
};

}  // namespace

Node read_slice(const BuiltinReader& node) {
  const int image = node.image(0);
  node.require_same_quantization();
  const Shape first = node.integers(1, kImageRank);
  const Shape size = node.integers(2, kImageRank);
  std::array<Bounds, kImageRank> bounds;
  for (size_t i = 0; i < kImageRank; ++i) {
    require(first[i] >= 0 && size[i] >= -1, "its bounds are negative");
    bounds[i] = {.begin = first[i], .end = size[i] < 0 ? kToTheEnd : first[i] + size[i], .must_fit = true};
  }
  Node read = node.make({image}, std::make_shared<SliceLayer>(bounds));
  // After a resize, LiteRT 2.1.2 and 2.3 keep the size that -1 stood for at first, and may write past the
  // output.
  for (size_t i = 0; i < kImageRank; ++i) read.must_be_taken |= size[i] < 0 && node.is_open(0, i);
  return read;
}

Node read_strided_slice(const BuiltinReader& node) {
  const int image = node.image(0);
  node.require_same_quantization();
  const auto& options = node.options<abi::StridedSliceParams>();
  require(!options.ellipsis_mask && !options.new_axis_mask && !options.shrink_axis_mask && !options.offset,
          "it has an ellipsis, an offset, or axes that come or go");
  require(node.integers(3, kImageRank) == Shape(kImageRank, 1), "it has a step other than 1");
  const Shape first = node.integers(1, kImageRank);
  const int measured = node.measured_image(2);
  const Shape end = measured == kNoTensor ? node.integers(2, kImageRank) : Shape(kImageRank, 0);
  std::array<Bounds, kImageRank> bounds;
  for (size_t i = 0; i < kImageRank; ++i) {
    if (!(options.begin_mask >> i & 1)) bounds[i].begin = first[i];
    if (options.end_mask >> i & 1) continue;
    bounds[i].end = end[i];
    bounds[i].is_measured = measured != kNoTensor;
  }
  std::vector<int> inputs = {image};
  if (measured != kNoTensor) inputs.push_back(measured);
  return node.make(inputs, std::make_shared<SliceLayer>(bounds));
}

}  // namespace tflite_ops
