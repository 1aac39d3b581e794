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
  int64_t channel_parts() const { return blocks_; }  // That threads can share.

  // Weights are [out][y][x][in], or [y][x][channel] if depthwise. The bias may be null. Allocates nothing.
  void pack(const float* weights, const float* bias);

  void run(const ConvData& data, Range output_rows) const;

  // A shorter way for a dense 1x1 convolution of one source, with no epilogue: any number of pixels in a
  // line.
  void multiply(const float* input, int64_t pixels, float* output) const;

 private:
  // A segment of each of a part's kernel rows.
  struct Tap {
    size_t source;
    int64_t offset;   // From the start of the source's row.
    Segment segment;  // With the weights of the first kernel row.
  };
  // An ordinary convolution that gives one phase of each axis.
  struct Part {
    Phase y, x;
    std::vector<Tap> taps;
    int64_t row_size;    // The weights of a kernel row, in floats,
    int64_t block_size;  // and those of a block.
    int64_t weights;     // Where its blocks start.
  };
  // The channels of one pass along a row. They are all of one group.
  struct Panel {
    Range channels;
    int64_t first_block;
    int64_t first_input;  // Its group's.
  };
  // An output row, in all the ways that it is counted. A division for each would show in narrow layers.
  struct Row {
    int64_t index;  // Through the batch.
    int64_t image, y;
    int64_t phase, in_phase;
  };

  int64_t merged_channels() const { return tiling_.merged * spec_.channels; }

  std::vector<Tap> taps_of(const Phase& x) const;
  void cut_panels(int64_t blocks_each);
  Panel part_of(const Panel& panel, Range blocks) const;
  void find_weights(const Part& part, Range channels, int64_t tap, const float* weights,
                    const float** found) const;
  void pack_block(const Part& part, Range channels, const float* weights, float* steps) const;

  Row row_at(int64_t index) const;
  void advance(Row& row) const;
  int64_t list_segments(const Part& part, const ConvData& data, const Row& row, const Panel& panel,
                        Segment* segments) const;
  Prefetch* list_prefetches(const ConvData& data, const Row& row, Prefetch* next) const;
  bool reads_only_finite_values(const ConvData& data, Range output_rows) const;
  int64_t last_in_line(const ConvData& data, int64_t row) const;
  bool rows_join(const ConvData& data) const;
  void run_row(const ConvData& data, const Row& row, int64_t joined, const Panel& panel) const;

  ConvSpec spec_;
  Tiling tiling_;
  ConvKernel* kernel_;
  PackedEpilogue epilogue_;
  std::vector<Part> parts_;  // By y phase, then x phase.
  std::vector<Panel> panels_;
  int64_t blocks_;  // Each group starts a new one.
  int64_t most_segments_ = 0, packed_size_ = 0;
  Buffer<float> packed_;
  // Zero times infinity is NaN. So if there are zero weights, rows that are not all finite take this form.
  std::unique_ptr<DirectConv> unmerged_;
};

}  // namespace tflite_ops
