// A dense convolution with half the products: Winograd's transform down the rows, around one ordinary
// convolution of a single row for each point.
#pragma once

#include "kernels/winograd.h"
#include "ops/conv.h"

namespace tflite_ops {

class WinogradConv {
 public:
  // Whether this form applies, and is faster than the direct one.
  static bool suits(const ConvSpec& spec);

  WinogradConv(ConvSpec spec, const float* weights, const float* bias);

  const ConvSpec& spec() const { return spec_; }
  int64_t scratch_bytes() const;
  int64_t weight_bytes() const { return tile_.points * points_.front().weight_bytes(); }

  // A tile's rows are a dilation apart, so tiles are bands only in the plainest case.
  int64_t tiles_per_image() const { return tiles_per_image_; }
  bool tiles_are_bands() const { return spec_.y.dilation == 1 && spec_.y.pooled % tile_.outputs == 0; }

  // The source needs no margins.
  void run(const ConvData& data, Range tiles) const;

 private:
  ConvSpec spec_;
  const Kernels& kernels_;
  WinogradTile tile_;
  int64_t tiles_per_image_;
  Finisher finisher_;
  std::vector<Conv> points_;
  std::vector<float> zeros_;                     // A row of the padding.
  int64_t left_, input_stride_, output_stride_;  // Of the rows in scratch memory, in floats.
};

}  // namespace tflite_ops
