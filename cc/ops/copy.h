// Copies that rearrange float tensors: padding, slices, broadcasts, and concatenation along the channels.
#pragma once

#include <array>
#include <vector>

#include "base/portable.h"
#include "ops/rows.h"

namespace tflite_ops {

// Output position p is input position `p * step + offset`, or zero outside the input. The step is 1 or 0.
struct CopyAxis {
  int64_t input, output, offset = 0, step = 1;

  bool is_identity() const { return input == output && offset == 0 && step == 1; }
  int64_t source(int64_t position) const { return position * step + offset; }
};

struct CopySpec {
  std::array<CopyAxis, 3> axes;      // Batch, height and width.
  std::vector<ChannelSpan> sources;  // Together, the output's channels.
  int64_t channels;

  bool keeps_pixels() const {
    return axes[0].is_identity() && axes[1].is_identity() && axes[2].is_identity();
  }
};

void copy_rows(const CopySpec& spec, const Rows* sources, const Rows& output, Range output_rows);

}  // namespace tflite_ops
