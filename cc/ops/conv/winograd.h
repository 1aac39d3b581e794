// A dense convolution with half the products: Winograd's transform down the rows, around one ordinary
// convolution of a single row for each point.
#pragma once

#include "kernels/f32/winograd.h"
#include "ops/conv/direct.h"

namespace tflite_ops {

class WinogradConv {
 public:
  // Whether this form applies, and is faster than the direct one.
  static bool suits(const ConvSpec& spec);

  // Its products, over the direct form's.
  static double relative_cost(const ConvSpec& spec);

  WinogradConv(ConvSpec spec, const float* weights, const float* bias);

  const ConvSpec& spec() const { return spec_; }
  int64_t scratch_bytes() const;
  int64_t weight_bytes() const { return tile_.points * points_.front().weight_bytes(); }

  // A tile's rows are a dilation apart, so tiles are bands only in the plainest case.
  int64_t tiles_per_image() const { return tiles_per_image_; }
  int64_t tile_rows() const { return tile_.outputs; }
  bool tiles_are_bands() const { return spec_.y.dilation == 1 && spec_.y.output % tile_.outputs == 0; }

  // The source needs no margins.
  void run(const ConvData& data, Range tiles) const;

 private:
  ConvSpec spec_;
  const F32Kernels& kernels_;
  WinogradTile tile_;
  int64_t tiles_per_image_;
  PackedEpilogue epilogue_;
  std::vector<DirectConv> points_;
  std::vector<float> zeros_;                     // A row of the padding.
  int64_t left_, input_stride_, output_stride_;  // Of the rows in scratch memory, in floats.
};

}  // namespace tflite_ops
