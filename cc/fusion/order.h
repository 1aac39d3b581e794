// The order in which groups run, where that of the nodes would waste the cache.
#pragma once

#include "fusion/fuser.h"

namespace tflite_ops {

// Moves each resize that enlarges to just before its first reader, which then finds its rows in the cache.
void postpone_enlargements(FusedGraph& fused);

}  // namespace tflite_ops
