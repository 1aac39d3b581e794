// How the direct form of a convolution is cut up: into phases along each axis, and tiles of channels.
#pragma once

#include "ops/conv/spec.h"

namespace tflite_ops {

// The outputs along one axis that share their taps. An ordinary convolution has one phase, and a transposed
// one has one for each step of its stride.
struct Phase {
  int64_t first_output, output_step, outputs;
  // Tap j of the phase's output i reads input `first_input + i * input_step + j * tap_spacing`,
  int64_t first_input, input_step, tap_spacing;
  // with the weight at `first_weight + j * weight_step` on this axis of the kernel.
  int64_t taps, first_weight, weight_step;
};

struct Tiling {
  Tiling(const ConvSpec& spec, bool may_merge);

  // Whether merged pixels have different taps, so that each has zeros for the weights that it lacks.
  bool has_zero_weights(const ConvSpec& spec) const;

  int64_t merged;  // Neighbouring output pixels that count as one with more channels, to fill the lanes.
  std::vector<Phase> ys, xs;
  size_t tile;             // Its number in the profile.
  int64_t fold;            // At least 1.
  int64_t block_channels;  // What one pass of the tile computes,
  int64_t block_lanes;     // and the lanes that takes.
};

// Whether the taps of one kernel row make one segment.
bool reads_taps_at_once(const ConvSpec& spec, const Phase& x);

}  // namespace tflite_ops
