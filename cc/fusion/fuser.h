// Turns a graph's nodes into groups, one node after another. Each layer says how, mostly by rules.h.
#pragma once

#include <list>
#include <map>

#include "fusion/graph.h"
#include "fusion/group.h"

namespace tflite_ops {

// Why a rule's rewrite is not legal.
using Reason = const char*;
constexpr Reason kLegal = nullptr;

struct FusedGraph {
  Tensors tensors;                             // The graph's, and then those that its groups add.
  std::vector<std::unique_ptr<Group>> groups;  // In an order in which they can run.
  std::vector<Refusal> refusals;               // Where a rule matched, but was not legal.
};

// Needs the shapes.
FusedGraph fuse(const Graph& graph);

class Fuser {
 public:
  Tensors& tensors() { return fused_.tensors; }
  const std::vector<const Node*>& readers(int tensor) { return readers_[tensor]; }

  // Whether nothing but its one reader would miss the tensor.
  bool is_private(int tensor) { return tensors().is_internal(tensor) && readers(tensor).size() == 1; }

  // The group that writes a tensor, if it is of this kind.
  template <class Kind>
  const Kind* producer(int tensor) const {
    const auto found = producers_.find(tensor);
    return found == producers_.end() ? nullptr : dynamic_cast<const Kind*>(found->second->get());
  }

  // Takes the tensor's producer, which is of this kind, out of the list so that it can be extended.
  template <class Kind>
  Kind take_producer(int tensor) {
    const Place place = producers_.extract(tensor).mapped();
    Kind group = std::move(static_cast<Kind&>(**place));
    groups_.erase(place);
    return group;
  }

  // Makes a group that ends with `node` the last so far. Unless told others, it writes the node's outputs.
  template <class Kind>
  void add(Kind group, const Node& node, const std::vector<int>& outputs = {}) {
    append(std::make_unique<Kind>(std::move(group)), node, outputs.empty() ? node.outputs : outputs);
  }

  void note_refusal(int node, Reason reason) { fused_.refusals.push_back({node, reason}); }

 private:
  friend FusedGraph fuse(const Graph& graph);
  using Place = std::list<std::unique_ptr<Group>>::iterator;

  void append(std::unique_ptr<Group> group, const Node& node, const std::vector<int>& outputs);
  void keep_live_groups();

  FusedGraph fused_;
  std::map<int, std::vector<const Node*>> readers_;
  std::list<std::unique_ptr<Group>> groups_;
  std::map<int, Place> producers_;
};

}  // namespace tflite_ops
