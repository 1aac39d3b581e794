#include "fusion/groups/resample.h"

#include <algorithm>
#include <utility>

#include "fusion/schedule.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

// With thicker bands, the stage's slabs would outgrow the cache.
constexpr int64_t kMostBandRows = 8;

// Some of a group's work: along one axis, or along both.
struct Pass {
  int input, output;
  std::vector<Blend> rows, columns;  // Empty for an axis that stays as it is.
};

// Which input rows each band reaches, if each input row makes one band.
Reach reach_of(const std::vector<Blend>& rows, int64_t band_rows) {
  Range reached = {0, 1};
  for (int64_t y = 0; y < std::ssize(rows); ++y) {
    const int64_t first = rows[y].first - y / band_rows;
    reached = {std::min(reached.begin, first), std::max(reached.end, first + rows[y].count)};
  }
  return {.first = reached.begin, .count = reached.size()};
}

class ResampleStep final : public Step {
 public:
  ResampleStep(const ResampleGroup& group, const Tensors& tensors, Pass pass)
      : blend_(group.blend), input_(tensors.shape(pass.input)), pass_(std::move(pass)) {
    const Shape& output = tensors.shape(pass_.output);
    height_ = output[kHeight];
    kernel = group.kernel;
    Reach reach = pass_.rows.empty() ? Reach::own_rows() : Reach::any_row();
    const int64_t factor = height_ / input_[kHeight];
    if (factor > 1 && factor <= kMostBandRows && height_ % input_[kHeight] == 0) {
      band_rows_ = factor;
      reach = reach_of(pass_.rows, factor);
    }
    reads = {{pass_.input, reach}};
    writes = {{pass_.output, Reach::own_rows(band_rows_)}};
    bands = output[kBatch] * height_ / band_rows_;
    scratch_bytes = input_[kWidth] * input_[kChannels] * kFloatBytes;
  }

  void run(const TaskMemory& memory, Range range) const override {
    const Rows input = memory.rows(pass_.input);
    const Rows output = memory.rows(pass_.output);
    auto* scratch = static_cast<float*>(memory.scratch());
    for (int64_t row = range.begin * band_rows_; row < range.end * band_rows_; ++row) {
      if (pass_.columns.empty()) {
        blend_rows(input, row, output.row(row));
      } else if (pass_.rows.empty()) {
        blend_columns(input.row(row), output.row(row));
      } else {
        blend_rows(input, row, scratch);
        blend_columns(scratch, output.row(row));
      }
    }
  }

 private:
  void blend_rows(const Rows& input, int64_t row, float* output) const {
    Blend down = pass_.rows[row % height_];
    const int64_t first = row / height_ * input_[kHeight] + std::exchange(down.first, 0);
    blend_({.input = input.row(first),
            .input_stride = input.row(first + 1) - input.row(first),  // A ring may start again in between.
            .blends = &down,
            .outputs = 1,
            .output = output,
            .length = input_[kWidth] * input_[kChannels]});
  }

  void blend_columns(const float* input, float* output) const {
    blend_({.input = input,
            .input_stride = input_[kChannels],
            .blends = pass_.columns.data(),
            .outputs = std::ssize(pass_.columns),
            .output = output,
            .length = input_[kChannels]});
  }

  ResampleKernel* blend_;
  Shape input_;
  Pass pass_;
  int64_t height_, band_rows_ = 1;
};

}  // namespace

ResampleGroup ResampleGroup::averaging(int image, const Axis& y, const Axis& x) {
  ResampleGroup average;
  average.kernel = "average";
  average.blend = f32_kernels().average;
  average.input = image;
  average.blend_at = [y, x](size_t axis, int64_t window) {
    const Axis& along = axis == kHeight ? y : x;
    const Range taps = real_taps(along, window);
    return Blend{.first = position(along, window, taps.begin),
                 .count = taps.size(),
                 .weight = 1 / static_cast<float>(taps.size())};
  };
  return average;
}

void ResampleGroup::add_steps(Schedule& schedule) const {
  const Shape from = schedule.tensors.shape(input);
  const Shape to = schedule.tensors.shape(outputs[0]);
  Pass pass = {.input = input, .output = outputs[0]};
  for (int64_t y = 0; y < to[kHeight]; ++y) pass.rows.push_back(blend_at(kHeight, y));
  for (int64_t x = 0; x < to[kWidth]; ++x) pass.columns.push_back(blend_at(kWidth, x));
  // Columns cost more than rows, so they go first where that gives them fewer rows. Where a row shrinks to
  // one pixel, they go first to share a stage with the layer before.
  if (to[kHeight] >= 2 * from[kHeight] || (to[kWidth] == 1 && from[kHeight] > 1)) {
    const Shape between = {from[kBatch], from[kHeight], to[kWidth], from[kChannels]};
    pass.input = schedule.tensors.add({TensorSpec{Type::kFloat32, between}});
    Pass across = {.input = input, .output = pass.input, .columns = std::exchange(pass.columns, {})};
    schedule.add(std::make_unique<ResampleStep>(*this, schedule.tensors, std::move(across)));
  }
  schedule.add(std::make_unique<ResampleStep>(*this, schedule.tensors, std::move(pass)));
}

}  // namespace tflite_ops
