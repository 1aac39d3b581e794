// The mean of a whole image, and the rules by which it is found with no need of that image.
#pragma once

#include "fusion/fuser.h"

namespace tflite_ops {

void fuse_mean(Fuser& fuser, const Node& node);

}  // namespace tflite_ops
