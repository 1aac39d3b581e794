// Rules that spare a convolution the pixels that a resize has made.
#pragma once

#include "fusion/fuser.h"
#include "fusion/groups/conv.h"

namespace tflite_ops {

// These are for a 1x1 kernel, and say whether they added the node.
bool precede_resize(Fuser& fuser, const Node& node, const ConvGroup& conv);
bool split_off_resized_sources(Fuser& fuser, const Node& node, const ConvGroup& conv);

// For a 3x3 kernel after a nearest resize, as in a U-Net's decoder. No other rule may change `conv` later.
void read_through_doubling(Fuser& fuser, ConvGroup& conv);

}  // namespace tflite_ops
