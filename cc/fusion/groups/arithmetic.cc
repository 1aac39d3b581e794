#include "fusion/groups/arithmetic.h"

#include "base/denormals.h"
#include "base/error.h"
#include "fusion/schedule.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

class ArithmeticStep final : public Step {
 public:
  ArithmeticStep(const ArithmeticGroup& group, const Tensors& tensors)
      : output_(tensors.shape(group.outputs[0])), activation_(group.activation) {
    // The kernel repeats only its second input along the channels.
    std::vector<int> inputs = group.inputs;
    if (tensors.channels(inputs[0]) != output_[kChannels]) std::swap(inputs[0], inputs[1]);
    first_ = tensors.shape(inputs[0]);
    second_ = tensors.shape(inputs[1]);
    combine_ = f32_kernels().arithmetic(group.op, second_[kChannels] == output_[kChannels]);
    kernel = group.op == Arithmetic::kAdd ? "add" : "multiply";
    for (int input : inputs) {
      const Shape& shape = tensors.shape(input);
      const bool has_all_rows = shape[kBatch] == output_[kBatch] && shape[kHeight] == output_[kHeight];
      reads.push_back({input, has_all_rows ? Reach::own_rows() : Reach::any_row()});
    }
    writes = {{group.outputs[0], Reach::own_rows()}};
    bands = output_[kBatch] * output_[kHeight];
  }

  void run(const TaskMemory& memory, Range rows) const override {
    [[maybe_unused]] const FlushDenormals flush;
    const auto pixel_stride = [](const Shape& shape) { return shape[kWidth] == 1 ? 0 : shape[kChannels]; };
    // Rows that are alike count as one long pixel.
    const bool alike = first_[kWidth] == second_[kWidth] && first_[kChannels] == second_[kChannels];
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      combine_({.first = memory.rows(reads[0].tensor).row(source_row(first_, row)),
                .second = memory.rows(reads[1].tensor).row(source_row(second_, row)),
                .first_stride = pixel_stride(first_),
                .second_stride = pixel_stride(second_),
                .output = memory.rows(writes[0].tensor).row(row),
                .pixels = alike ? 1 : output_[kWidth],
                .channels = output_[kChannels] * (alike ? output_[kWidth] : 1),
                .min = activation_.min,
                .max = activation_.max});
    }
  }

 private:
  int64_t source_row(const Shape& input, int64_t row) const {
    const int64_t image = input[kBatch] == 1 ? 0 : row / output_[kHeight];
    return image * input[kHeight] + (input[kHeight] == 1 ? 0 : row % output_[kHeight]);
  }

  Shape first_, second_, output_;
  Clamp activation_;
  ArithmeticKernel* combine_;
};

}  // namespace

Shape broadcast_shape(const Tensors& tensors, int first, int second) {
  const Shape& a = tensors.image_shape(first, "the first input");
  const Shape& b = tensors.image_shape(second, "the second input");
  Shape shape = a;
  for (size_t axis = 0; axis < kImageRank; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) fail("shapes ", a, " and ", b, " do not match");
    if (a[axis] == 1) shape[axis] = b[axis];
  }
  return shape;
}

void ArithmeticGroup::add_steps(Schedule& schedule) const {
  schedule.add(std::make_unique<ArithmeticStep>(*this, schedule.tensors));
}

}  // namespace tflite_ops
