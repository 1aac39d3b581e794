// Rules that spare a 1x1 convolution the pixels that a resize has made. Each says whether it added the node.
#pragma once

#include "fusion/fuser.h"
#include "fusion/groups/conv.h"

namespace tflite_ops {

bool precede_resize(Fuser& fuser, const Node& node, const ConvGroup& conv);
bool split_off_resized_sources(Fuser& fuser, const Node& node, const ConvGroup& conv);

}  // namespace tflite_ops
