// Copies that rearrange float tensors: padding, slices, broadcasts, and concatenation along the channels.
#pragma once

#include <array>

#include "ops/conv.h"

namespace tflite_ops {

struct AssembleSpec {
  // Batch, height and width. Output position p is input position `p * step + offset`, or zero outside the
  // input.
  struct Span {
    int64_t input, output, offset = 0, step = 1;
    bool identity() const { return input == output && offset == 0 && step == 1; }
  };
  std::array<Span, 3> axes;
  std::vector<ChannelSpan> sources;  // One with no pixel stride stands for zeros.
  int64_t channels;
};

void assemble(const AssembleSpec& spec, const Rows* sources, const Rows& output, Range output_rows);

}  // namespace tflite_ops
