#include "fusion/groups/resample.h"

#include <utility>

#include "fusion/schedule.h"

namespace tflite_ops {
namespace {

class ResampleStep final : public Step {
 public:
  ResampleStep(const ResampleGroup& group, const Tensors& tensors)
      : blend_(group.blend), input_(tensors.shape(group.input)) {
    const Shape& output = tensors.shape(group.outputs[0]);
    for (int64_t y = 0; y < output[kHeight]; ++y) rows_.push_back(group.blend_at(kHeight, y));
    for (int64_t x = 0; x < output[kWidth]; ++x) columns_.push_back(group.blend_at(kWidth, x));
    kernel = group.kernel;
    reads = {{group.input, Reach::any_row()}};
    writes = {{group.outputs[0], Reach::own_rows()}};
    bands = output[kBatch] * output[kHeight];
    scratch_bytes = input_[kWidth] * input_[kChannels] * kFloatBytes;
  }

  void run(const TaskMemory& memory, Range rows) const override {
    const Rows input = memory.rows(reads[0].tensor);
    const auto height = static_cast<int64_t>(rows_.size());
    auto* blended = static_cast<float*>(memory.scratch());
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      Blend down = rows_[row % height];
      const float* first = input.row(row / height * input_[kHeight] + std::exchange(down.first, 0));
      if (down.count > 1) {
        blend_({.input = first,
                .input_stride = input.stride / kFloatBytes,
                .blends = &down,
                .outputs = 1,
                .output = blended,
                .length = input_[kWidth] * input_[kChannels]});
      }
      blend_({.input = down.count > 1 ? blended : first,
              .input_stride = input_[kChannels],
              .blends = columns_.data(),
              .outputs = static_cast<int64_t>(columns_.size()),
              .output = memory.rows(writes[0].tensor).row(row),
              .length = input_[kChannels]});
    }
  }

 private:
  ResampleKernel* blend_;
  Shape input_;
  std::vector<Blend> rows_, columns_;
};

}  // namespace

void ResampleGroup::add_steps(Schedule& schedule) const {
  schedule.add(std::make_unique<ResampleStep>(*this, schedule.tensors));
}

}  // namespace tflite_ops
