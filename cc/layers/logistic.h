// What MUL needs to know of LOGISTIC.
#pragma once

#include "fusion/fuser.h"

namespace tflite_ops {

// If `gate` is the float logistic of `image`, makes one step of it and their product. Returns whether it has.
bool fuse_swish(Fuser& fuser, const Node& product, int image, int gate);

}  // namespace tflite_ops
