// The rule that rounds the channels inside an inverted residual block up to whole vectors.
#pragma once

#include "fusion/fuser.h"
#include "fusion/groups/conv.h"

namespace tflite_ops {

// If `conv` reads a depthwise convolution that reads a dense one, gives those two spare channels, so that no
// vector crosses a cache line. `conv` then reads only the real ones.
void widen_producers(Fuser& fuser, ConvGroup& conv);

}  // namespace tflite_ops
