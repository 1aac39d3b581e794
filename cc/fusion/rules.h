// How a convolution absorbs the layers around it. Each rule has a match, a test of legality that gives the
// reason for a refusal, and a rewrite. A refused layer still runs with us, in a group of its own.
#pragma once

#include "fusion/fuser.h"
#include "fusion/groups/conv.h"

namespace tflite_ops {

// Adds a new convolution. It reads through any padding, slice, concatenation or unpool that makes its input,
// or changes places with a resize.
void fuse_conv(Fuser& fuser, const Node& node, ConvGroup conv);

// These add a node that works on its first input, to the convolution that makes it where they can.

void fuse_pointwise(Fuser& fuser, const Node& node, const Pointwise& op);

// These take a constant with one value, or one for each channel, and the node's own activation.
void fuse_scale(Fuser& fuser, const Node& node, int factors, const Clamp& activation);
void fuse_shift(Fuser& fuser, const Node& node, int terms, const Clamp& activation);

// Takes two tensors of the output's shape.
void fuse_sum(Fuser& fuser, const Node& node, int first, int second, const Clamp& activation);

// A slice whose first pixel is at `top` and `left`. False if the caller must copy it instead.
bool fuse_crop(Fuser& fuser, const Node& node, int64_t top, int64_t left);

}  // namespace tflite_ops
