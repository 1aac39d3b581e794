// Copies that rearrange float or quantized tensors: padding, slices, and concatenation along the channels.
#pragma once

#include <array>
#include <vector>

#include "base/tensor.h"
#include "ops/rows.h"

namespace tflite_ops {

// Output position p is input position `p + offset`.
struct CopyAxis {
  int64_t input, output, offset = 0;

  bool is_identity() const { return input == output && offset == 0; }
  int64_t source(int64_t position) const { return position + offset; }
};

struct CopySpec {
  std::array<CopyAxis, 3> axes;      // Batch, height and width.
  std::vector<ChannelSpan> sources;  // Together, the output's channels.
  int64_t channels;
  float fill = 0;     // Outside the input, and in channels that have no source.
  TensorSpec values;  // Their type and quantization.

  bool keeps_pixels() const {
    return axes[0].is_identity() && axes[1].is_identity() && axes[2].is_identity();
  }
};

void copy_rows(const CopySpec& spec, const Rows* sources, const Rows& output, Range output_rows);

}  // namespace tflite_ops
