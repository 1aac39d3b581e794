// What stands behind one node of ours, be it a single custom op or a run of nodes that the delegate took.
#pragma once

#include <optional>

#include "delegate/bound_graph.h"
#include "fusion/compiled_graph.h"

namespace tflite_ops {

class Partition {
 public:
  // The nodes' tensors have the runtime's numbers.
  explicit Partition(std::vector<Node> nodes) : nodes_(std::move(nodes)) {}

  // Sizes the outputs and, if the inputs have changed, compiles anew.
  void prepare(abi::Context& context, const abi::Node& node);
  void invoke(const abi::Context& context);

  // Null until it is prepared.
  const CompiledGraph* compiled() const { return compiled_ ? &*compiled_ : nullptr; }

 private:
  void resize_outputs(abi::Context& context, const Tensors& tensors) const;

  std::vector<Node> nodes_;
  // What it was compiled for.
  Tensors tensors_;
  int threads_ = 0;
  std::optional<CompiledGraph> compiled_;
  // By the graph's tensors.
  std::vector<int> runtime_index_;
  std::vector<size_t> bytes_;
  std::vector<void*> data_;
};

}  // namespace tflite_ops
