// Rules for a convolution that has its final form, since no other rule knows of what they make.
#pragma once

#include "fusion/fuser.h"
#include "fusion/groups/conv.h"

namespace tflite_ops {

void apply_last_rules(Fuser& fuser, ConvGroup& conv);

}  // namespace tflite_ops
