// The builtin ops that we can fuse with ours.
#pragma once

#include "tflite/subgraph.h"

namespace tflite_ops {

// The node as a layer, or nothing if it is not one that we run, or not valid: the runtime then judges it.
std::optional<Layer> read_builtin_op(const Subgraph& subgraph, const Subgraph::Node& node);

}  // namespace tflite_ops
