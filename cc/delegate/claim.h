// Which of a subgraph's nodes we take from the runtime. docs/performance.md gives the rule.
#pragma once

#include <map>

#include "fusion/graph.h"
#include "tflite/subgraph.h"

namespace tflite_ops {

// Each map is by the nodes' numbers.
struct Claim {
  std::map<int, Node> taken;
  std::map<int, std::string> invalid;  // Our own ops, with errors to raise in Prepare, as the resolver does.
  std::map<int, std::string> left;     // With the reason.
};

// Without `fuse`, it takes only our own ops.
Claim claim_nodes(const Subgraph& subgraph, bool fuse);

}  // namespace tflite_ops
