#include "ops/conv/epilogue.h"

#include "kernels/profile.h"
#include "ops/conv/spec.h"

namespace tflite_ops {

PackedEpilogue::PackedEpilogue(const ConvSpec& spec, int64_t merged)
    : channels_(spec.channels), residual_channels_(spec.residual_channels), merged_(merged) {
  for (const Pointwise& op : spec.epilogue) {
    const Clamp bounds = op.kind == PointwiseKind::kHardSwish ? Clamp{.min = 0, .max = 1} : op.bounds;
    ops_.push_back({.kind = op.kind, .min = bounds.min, .max = bounds.max, .factors = spread(op.factors)});
  }
}

const float* PackedEpilogue::spread(const std::vector<float>& values) {
  if (values.empty()) return nullptr;
  const int64_t count = merged_ * channels_ + TileShape::kMostLanes;
  float* repeated = constants_.emplace_back(count).get();
  for (int64_t i = 0; i < count; ++i) repeated[i] = values[i % values.size()];
  return repeated;
}

Epilogue PackedEpilogue::at(const ConvData& data, int64_t row, int64_t x, int64_t pixel_step) const {
  return {.output = data.output.row(row) + x * channels_,
          .output_stride = pixel_step * channels_,
          .residual = residual_channels_ ? data.residual.row(row) + x * residual_channels_ : nullptr,
          .residual_stride = pixel_step * residual_channels_,
          .residual_channels = merged_ * residual_channels_,
          .ops = ops_.data(),
          .ops_end = ops_.data() + ops_.size()};
}

}  // namespace tflite_ops
