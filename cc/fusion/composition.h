// The rule that makes one convolution of two which have nothing between them.
#pragma once

#include "fusion/fuser.h"
#include "fusion/groups/conv.h"

namespace tflite_ops {

// If `conv` is 1x1 and the convolution before it is linear, as a decoder's last layer before its classifier
// often is, makes `conv` do the work of both. Returns whether it has, which it does only if that costs less.
bool compose_with_producer(Fuser& fuser, const Node& node, ConvGroup& conv);

}  // namespace tflite_ops
