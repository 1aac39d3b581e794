// How a row of a quantized convolution is cut into blocks of channels, and which inputs each block reads.
//
// Neighbouring output pixels are merged into one with more channels, so that any layer fills its vectors. A
// block has zeros for the weights that a lane lacks. That one scheme covers strides, dilations, groups and
// the phases of a transposed convolution.
#pragma once

#include <optional>

#include "kernels/i8/kernels.h"
#include "ops/conv/spec.h"

namespace tflite_ops {

// The input that an output reads with this tap of the kernel, which may lie in the padding.
std::optional<int64_t> input_of(ConvKind kind, const ConvAxis& axis, int64_t output, int64_t tap);

const I8ConvForm& form_of(Reading reading);

// Where in the sources' rows a step reads, for the first merged pixel.
struct Slot {
  size_t source;
  int64_t offset;

  auto operator<=>(const Slot&) const = default;
};

struct Block {
  int64_t channel;  // Its first, in the merged pixel.
  int vectors;
  std::vector<Slot> slots;  // Those of one row of the kernel, in order.
};

// Inputs that lie side by side, and that one channel multiplies by weights that do too.
struct Span {
  Slot first;
  int64_t count;
  int64_t weight;  // Within the channel's kernel row.
};

struct Blocking {
  static Blocking cheapest(const ConvSpec& spec);

  int inputs_per_step() const { return reading == Reading::kShared ? kSharedInputs : 1; }

  // Replaces `spans` by those of a channel of the merged pixel, in one row of the kernel.
  void find_spans(const ConvSpec& spec, int64_t channel, std::vector<Span>& spans) const;

  // The slot in which a lane of a block reads the level at `offset`.
  Slot slot_of(Slot input, int64_t lane) const;

  Reading reading;
  int64_t merged;             // Output pixels that count as one.
  int64_t pixels;             // Merged ones in a row. The last may be cut short.
  int64_t input_step;         // The input pixels from one to the next.
  int64_t spacing;            // The levels from one step to the next, in most blocks.
  std::vector<Block> blocks;  // The last may overlap the one before it.
};

}  // namespace tflite_ops
