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

void mark_nodes_before_pools(const Subgraph& subgraph, Claim& claim) {
  std::set<int> reach_a_pool;
  for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
    const bool precedes = std::any_of(node->io.outputs->begin(), node->io.outputs->end(),
                                      [&](int output) { return reach_a_pool.contains(output); });
    if (claim.taken.contains(node->index)) claim.taken[node->index].precedes_indices = precedes;
    const bool gives_indices = node->ours && node->io.outputs->size == 2;
    if (precedes || gives_indices) reach_a_pool.insert(node->io.inputs->begin(), node->io.inputs->end());
  }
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
        if (subgraph.float_constant(tensor) != kNoTensor) continue;
        const int other = first_user.emplace(tensor, number).first->second;
        leader[run_of(other)] = run_of(number);
      }
    }
  }
  std::map<int, std::vector<Node>> runs;
  for (const auto& [number, node] : nodes) runs[run_of(number)].push_back(node);
  return runs;
}

// Our own ops stay with us in any case.
void leave(const Subgraph& subgraph, const std::vector<Node>& run, const std::string& reason, Claim& claim) {
  for (const Node& node : run) {
    if (subgraph.nodes[node.number].ours) continue;
    claim.taken.erase(node.number);
    claim.left[node.number] = reason;
  }
}

}  // namespace

Claim claim_nodes(const Subgraph& subgraph, bool fuse) {
  Claim claim = read_nodes(subgraph, fuse);
  if (!fuse) return claim;
  mark_nodes_before_pools(subgraph, claim);
  const auto is_ours = [](const Subgraph::Node& node) { return node.available && node.ours; };
  const bool has_our_ops = std::any_of(subgraph.nodes.begin(), subgraph.nodes.end(), is_ours);
  for (const auto& [leader, run] : find_runs(subgraph, claim.taken)) {
    const std::string reason = has_our_ops ? reason_to_leave(subgraph, run) : "the model has none of our ops";
    if (!reason.empty()) leave(subgraph, run, reason, claim);
  }
  return claim;
}

}  // namespace tflite_ops
