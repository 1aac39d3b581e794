// Gives nodes the tensors that the runtime has for them now.
#pragma once

#include <set>

#include "fusion/graph.h"
#include "tflite/abi.h"

namespace tflite_ops {

struct BoundGraph {
  Graph graph;                     // Only its inputs' shapes are known.
  std::vector<int> runtime_index;  // By the graph's tensors.
};

// The nodes' tensors, and `outputs`, have the runtime's numbers. Fails with a node's name.
BoundGraph bind_graph(const abi::Context& context, const std::vector<Node>& nodes,
                      const std::set<int>& outputs);

}  // namespace tflite_ops
