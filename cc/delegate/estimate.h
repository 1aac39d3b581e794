// Weighs running some nodes fused against leaving them with the runtime.
#pragma once

#include "fusion/graph.h"
#include "tflite/subgraph.h"

namespace tflite_ops {

// Empty if the run is worth taking. Its tensors have the runtime's numbers.
std::string reason_to_leave(const Subgraph& subgraph, const std::vector<Node>& run);

}  // namespace tflite_ops
