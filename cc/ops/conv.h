// Float convolutions over channels-last rows: the choice of a tile, the packing of weights, and the taps of a
// row.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "kernels/kernels.h"
#include "ops/window.h"

namespace tflite_ops {

// A channels-last tensor whose rows, counted through the whole batch, may have gaps between them.
struct Rows {
  uintptr_t start;  // An integer, as row 0 may lie outside the memory that holds the rows in use.
  int64_t stride;   // In bytes.

  template <class T = float>
  T* row(int64_t index) const {
    return reinterpret_cast<T*>(start + static_cast<uintptr_t>(index * stride));
  }
};

// Zero pixels on either side of each row.
struct Margins {
  int64_t left = 0, right = 0;
  bool any() const { return left > 0 || right > 0; }
};

// Some neighbouring channels of a tensor that has `pixel_stride` of them.
struct ChannelSpan {
  int64_t first, count, pixel_stride;
};

enum class ConvKind { kDense, kDepthwise, kTransposed };

struct ConvSpec {
  ConvKind kind = ConvKind::kDense;
  // The input is `full` and the output `pooled`; the other way round if transposed. Padding may be negative.
  Axis y, x;
  std::vector<ChannelSpan> sources;  // Together, the input's channels.
  int64_t channels = 0;              // Of the output.
  int64_t residual_channels = 0;
  std::vector<float> slopes;  // PRELU's, one per channel or none.
  Clamp clamp;

  int64_t input_channels() const;
  int64_t input_size(const Axis& axis) const {
    return kind == ConvKind::kTransposed ? axis.pooled : axis.full;
  }
  int64_t output_size(const Axis& axis) const {
    return kind == ConvKind::kTransposed ? axis.full : axis.pooled;
  }
};

struct ConvData {
  const Rows* sources;
  Rows residual, output;
  void* scratch;
};

// The part of an epilogue that is the same for every row.
class Finisher {
 public:
  // `merged` pixels are treated as one.
  Finisher(const ConvSpec& spec, int64_t merged);
  Epilogue at(const ConvData& data, int64_t row, int64_t x, int64_t pixel_step) const;

 private:
  std::vector<float> slopes_;
  int64_t channels_, residual_channels_, merged_;
  Clamp clamp_;
};

class Conv {
 public:
  explicit Conv(ConvSpec spec);

  const ConvSpec& spec() const { return spec_; }
  Margins margins() const { return margins_; }  // What the sources' rows must have.
  int64_t scratch_bytes() const { return most_segments_ * static_cast<int64_t>(sizeof(Segment)); }
  int64_t weight_bytes() const { return packed_size_ * static_cast<int64_t>(sizeof(float)); }

  // Weights are [out][y][x][in], or [y][x][channel] if depthwise. The bias may be null. Allocates nothing.
  void pack(const float* weights, const float* bias);

  void run(const ConvData& data, Range output_rows) const;

 private:
  // Along one axis, outputs `first + i * step` for i below `count`. Tap j of output i reads input
  // `input + i * input_step + j * spacing`, with kernel position `kernel + j * kernel_step`.
  // A transposed convolution has one such phase per step of its stride.
  struct Phase {
    int64_t first, step, count;
    int64_t input, input_step, spacing;
    int64_t taps, kernel, kernel_step;
  };
  // An ordinary convolution that gives one phase of each axis.
  struct Part {
    Phase y, x;
    int64_t weights, block_size;
  };

  std::vector<Phase> phases(const Axis& axis, int64_t merged) const;
  bool reads_taps_at_once(const Phase& x) const;
  void choose_tile(const std::vector<Phase>& xs);
  void pack_channel(const Part& part, int64_t channel, const float* weights, float* lanes) const;
  int64_t list_segments(const Part& part, const ConvData& data, int64_t image, int64_t step,
                        Segment* segments) const;
  bool rows_join(const ConvData& data) const;
  void run_row(const ConvData& data, int64_t row, int64_t joined, Range channels) const;

  ConvSpec spec_;
  const Kernels& kernels_;
  int64_t merged_;  // Neighbouring output pixels that count as one with more channels, to fill the lanes.
  Finisher finisher_;
  const ConvTile* tile_ = nullptr;
  int64_t block_lanes_ = 0, block_channels_ = 0, panel_channels_ = 0;
  std::vector<Part> parts_;  // By y phase, then x phase.
  int64_t y_phases_ = 0, x_phases_ = 0;
  Margins margins_;
  int64_t most_segments_ = 0, packed_size_ = 0;
  Buffer<float> packed_;
};

}  // namespace tflite_ops
