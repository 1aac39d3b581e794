#include "delegate/claim.h"

#include <algorithm>
#include <set>

#include "delegate/estimate.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

// All that we could run.
Claim read_nodes(const Subgraph& subgraph, bool fuse) {
  Claim claim;
  for (const Subgraph::Node& node : subgraph.nodes) {
    if (node.builtin == abi::kDelegate) continue;
    try {
      require(node.available, "an earlier delegate has it");
      require(node.ours || fuse, "fusion is turned off");
      Node read = node.ours ? read_custom_op(*node.ours, CustomReader(subgraph.context, node.io, &subgraph))
                            : read_builtin_op(subgraph, node);
      read.number = node.index;
      claim.taken[node.index] = std::move(read);
    } catch (const Error& error) {
      (node.ours && node.available ? claim.invalid : claim.left)[node.index] = error.what();
    }
  }
  return claim;
}

// A run is a set of nodes that tensors other than weights connect. Each keeps its nodes in order.
std::map<int, std::vector<Node>> find_runs(const Subgraph& subgraph, const std::map<int, Node>& nodes) {
  std::map<int, int> leader;  // Each node leads, step by step, to the one that stands for its run.
  const auto run_of = [&](int node) {
    while (leader[node] != node) {
      leader[node] = leader[leader[node]];
      node = leader[node];
    }
    return node;
  };
  std::map<int, int> first_user;  // By tensor.
  for (const auto& [number, node] : nodes) {
    leader[number] = number;
    for (const std::vector<int>* tensors : {&node.inputs, &node.outputs}) {
      for (int tensor : *tensors) {
        if (subgraph.is_fixed(tensor)) continue;
        const int other = first_user.emplace(tensor, number).first->second;
        leader[run_of(other)] = run_of(number);
      }
    }
  }
  std::map<int, std::vector<Node>> runs;
  for (const auto& [number, node] : nodes) runs[run_of(number)].push_back(node);
  return runs;
}

void leave(const std::vector<Node>& run, const std::string& reason, Claim& claim) {
  for (const Node& node : run) {
    if (node.must_be_taken) continue;
    claim.taken.erase(node.number);
    claim.left[node.number] = reason;
  }
}

}  // namespace

Claim claim_nodes(const Subgraph& subgraph, bool fuse) {
  Claim claim = read_nodes(subgraph, fuse);
  if (!fuse) return claim;
  for (const auto& [leader, run] : find_runs(subgraph, claim.taken)) {
    const std::string reason = reason_to_leave(subgraph, run);
    if (!reason.empty()) leave(run, reason, claim);
  }
  return claim;
}

}  // namespace tflite_ops
