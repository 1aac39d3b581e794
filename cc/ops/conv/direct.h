// The direct form of a convolution: the packing of its weights, and the taps of a row.
#pragma once

#include <memory>

#include "ops/conv/tiling.h"

namespace tflite_ops {

class DirectConv {
 public:
  explicit DirectConv(ConvSpec spec, bool may_merge = true);

  const ConvSpec& spec() const { return spec_; }
  Margins margins() const;  // What the sources' rows must have.
  int64_t scratch_bytes() const { return most_segments_ * static_cast<int64_t>(sizeof(Segment)); }
  int64_t weight_bytes() const { return packed_size_ * kFloatBytes; }

  // Weights are [out][y][x][in], or [y][x][channel] if depthwise. The bias may be null. Allocates nothing.
  void pack(const float* weights, const float* bias);

  void run(const ConvData& data, Range output_rows) const;

  // A shorter way for a dense 1x1 convolution of one source, with no epilogue: any number of pixels in a
  // line.
  void multiply(const float* input, int64_t pixels, float* output) const;

 private:
  // An ordinary convolution that gives one phase of each axis.
  struct Part {
    Phase y, x;
    int64_t weights;     // Where its blocks start.
    int64_t block_size;  // In floats.
  };

  int64_t merged_channels() const { return tiling_.merged * spec_.channels; }
  int64_t group_channels() const { return merged_channels() / spec_.groups; }
  int64_t group_blocks() const { return ceil_div(group_channels(), tiling_.block_channels); }
  int64_t blocks() const { return spec_.groups * group_blocks(); }

  // Each group starts a block.
  int64_t block_of(int64_t channel) const {
    return channel / group_channels() * group_blocks() + channel % group_channels() / tiling_.block_channels;
  }

  void pack_channel(const Part& part, int64_t channel, const float* weights, float* lanes) const;
  int64_t list_segments(const Part& part, const ConvData& data, int64_t image, int64_t output, int64_t group,
                        Segment* segments) const;
  bool reads_only_finite_values(const ConvData& data, Range output_rows) const;
  int64_t last_in_line(const ConvData& data, int64_t row) const;
  bool rows_join(const ConvData& data) const;
  Prefetch* list_prefetches(const ConvData& data, int64_t row, Prefetch* next) const;
  void run_row(const ConvData& data, int64_t row, int64_t joined, Range channels) const;

  ConvSpec spec_;
  Tiling tiling_;
  ConvKernel* kernel_;
  PackedEpilogue epilogue_;
  std::vector<Part> parts_;                        // By y phase, then x phase.
  int64_t panel_blocks_ = 0, panel_channels_ = 0;  // Of one pass along a row.
  int64_t most_segments_ = 0, packed_size_ = 0;
  Buffer<float> packed_;
  // Zero times infinity is NaN. So if there are zero weights, rows that are not all finite take this form.
  std::unique_ptr<DirectConv> unmerged_;
};

}  // namespace tflite_ops
