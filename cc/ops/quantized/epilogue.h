// A quantized convolution's epilogue, as arithmetic on counts.
#pragma once

#include "kernels/i8/kernels.h"
#include "ops/quantized/spec.h"

namespace tflite_ops {

class PackedCountEpilogue {
 public:
  // `channels` are those of a merged pixel.
  PackedCountEpilogue(const ConvSpec& spec, const QuantizedOperands& operands, int64_t channels);

  CountEpilogue view() const;

 private:
  static constexpr CountRange kAnyCount = {INT16_MIN, INT16_MAX};

  CountOp& add(CountOp::Kind kind, int shift);
  void add_scale(const std::vector<double>& factors, const std::vector<double>& below_zero);
  void add_shift(double factor, const std::vector<double>& terms);
  void add_residual(double factor, double residual_factor, int32_t zero_point);

  // Repeats the values through the channels, with this many fractional bits.
  const int16_t* spread(const std::vector<double>& values, int bits);

  int64_t channels_;
  std::vector<CountOp> ops_;
  std::vector<Buffer<int16_t>> constants_;
  CountRange range_ = kAnyCount;  // What the last layer's counts are yet to be clamped to.
  Quantization output_{};
};

}  // namespace tflite_ops
