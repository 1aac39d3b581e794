// DEPTH_TO_SPACE: each pixel's channels become a square of pixels, row after row.
#include "fusion/schedule.h"
#include "kernels/f32/kernels.h"
#include "kernels/table.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

// The runtime's TfLiteDepthToSpaceParams.
struct DepthToSpaceParams {
  int32_t side;
};

class SpreadStep final : public Step {
 public:
  SpreadStep(int64_t side, const Tensors& tensors, int input, int output)
      : side_(side),
        width_(tensors.shape(input)[kWidth]),
        bytes_(tensors.channels(input) / side * size_of(tensors.spec(input).type)) {
    kernel = "depth to space";
    reads = {{input, Reach::own_rows()}};
    writes = {{output, Reach::own_rows(side)}};
    bands = tensors.rows(input);
  }

  void run(const TaskMemory& memory, Range rows) const override {
    const Rows input = memory.rows(reads[0].tensor);
    const Rows output = memory.rows(writes[0].tensor);
    for (int64_t row = rows.begin * side_; row < rows.end * side_; ++row) {
      f32_kernels().copy_pixels({.input = input.row<char>(row / side_) + row % side_ * bytes_,
                                 .input_stride = side_ * bytes_,
                                 .output = output.row<char>(row),
                                 .output_stride = bytes_,
                                 .pixels = width_,
                                 .bytes = bytes_});
    }
  }

 private:
  int64_t side_, width_;
  int64_t bytes_;  // Of one row of a square.
};

struct SpreadGroup final : Group {
  SpreadGroup(int64_t square, int tensor) : side(square), input(tensor) {}

  std::vector<int> reads() const override { return {input}; }
  std::vector<int> gapless() const override { return {}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, reads(), outputs); }

  void add_steps(Schedule& schedule) const override {
    schedule.add(std::make_unique<SpreadStep>(side, schedule.tensors, input, outputs[0]));
  }

  int64_t side;
  int input;
};

class DepthToSpaceLayer final : public Layer {
 public:
  explicit DepthToSpaceLayer(int64_t side) : side_(side) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& input = tensors.image_shape(node.inputs[0]);
    if (input[kChannels] % (side_ * side_) != 0)
      fail("the input has ", input[kChannels], " channels, but must have a multiple of ", side_ * side_);
    return {input[kBatch], input[kHeight] * side_, input[kWidth] * side_, input[kChannels] / (side_ * side_)};
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kAny; }

  void fuse(const Node& node, Fuser& fuser) const override {
    fuser.add(SpreadGroup(side_, node.inputs[0]), node);
  }

 private:
  int64_t side_;
};

}  // namespace

Node read_depth_to_space(const BuiltinReader& node) {
  const int image = node.image(0);
  const int32_t side = node.options<DepthToSpaceParams>().side;
  require(side > 0, "its block size is not positive");
  node.require_same_quantization();
  return node.make({image}, std::make_shared<DepthToSpaceLayer>(side));
}

}  // namespace tflite_ops
