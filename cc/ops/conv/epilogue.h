// The layers that work on a convolution's sums before they are stored.
#pragma once

#include <vector>

#include "kernels/f32/kernels.h"
#include "ops/rows.h"
#include "ops/window/options.h"

namespace tflite_ops {

struct ConvData;
struct ConvSpec;

// PointwiseKind says which fields each kind reads.
struct Pointwise {
  PointwiseKind kind;
  Clamp bounds{};
  std::vector<float> factors{};  // One, or one per channel.
};

// A convolution's epilogue, laid out for the kernels.
class PackedEpilogue {
 public:
  // `merged` pixels are treated as one.
  PackedEpilogue(const ConvSpec& spec, int64_t merged);

  // For every `pixel_step`th pixel of an output row, from `x` on.
  Epilogue at(const ConvData& data, int64_t row, int64_t x, int64_t pixel_step) const;

 private:
  // Repeats the values through the merged pixels and a tile beyond.
  const float* spread(const std::vector<float>& values);

  int64_t channels_, residual_channels_, merged_;
  std::vector<PointwiseOp> ops_;
  std::vector<Buffer<float>> constants_;
};

}  // namespace tflite_ops
