// The delegate, which takes our ops before XNNPACK can, and other layers where fusion pays.
#pragma once

#include <list>
#include <mutex>

#include "delegate/claim.h"
#include "delegate/half_inputs.h"
#include "delegate/partition.h"

namespace tflite_ops {

class Delegate {
 public:
  explicit Delegate(bool fuse);
  Delegate(const Delegate&) = delete;

  abi::Delegate* handle() { return &handle_; }
  static Delegate& from(const abi::Delegate* handle) { return *static_cast<Delegate*>(handle->data); }

  // These speak of the first subgraph that this delegate was applied to.
  std::vector<StageReport> report();
  std::vector<Refusal> why_left();
  std::vector<Refusal> why_not_absorbed();

  // For the runtime, while it replaces the nodes that we have claimed.
  std::shared_ptr<Partition> make_partition(abi::Context& context, const abi::IntArray& numbers);

 private:
  void take_nodes(abi::Context& context);

  // Joins one list from each of the first subgraph's compiled graphs.
  template <class T>
  std::vector<T> collect(const std::vector<T>& (CompiledGraph::*list)() const);

  abi::Delegate handle_{};
  bool fuse_;
  std::mutex mutex_;  // Interpreters on several threads may share a delegate.
  const abi::Context* first_context_ = nullptr;
  std::list<std::weak_ptr<Partition>> partitions_;
  std::vector<Refusal> left_;
  HalfInputs half_inputs_;
  const Claim* claim_ = nullptr;  // While the runtime is making our nodes.
};

}  // namespace tflite_ops
