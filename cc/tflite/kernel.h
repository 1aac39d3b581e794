// What stands behind one node of ours, be it a single custom op or a run of nodes that the delegate took.
#pragma once

#include <optional>

#include "fusion/program.h"
#include "tflite/abi.h"

namespace tflite_ops {

class Kernel {
 public:
  // The layers' tensors have the runtime's numbers.
  explicit Kernel(std::vector<Layer> layers) : layers_(std::move(layers)) {}

  // Sizes the outputs and, if the inputs have changed, compiles anew.
  void prepare(abi::Context& context, const abi::Node& node);
  void invoke(const abi::Context& context);

  const Program* program() const { return program_ ? &*program_ : nullptr; }

 private:
  Graph build_graph(const abi::Context& context, const abi::Node& node);

  std::vector<Layer> layers_;
  // By the graph's tensors.
  std::vector<int> runtime_index_;
  std::vector<Tensor> tensors_;
  std::vector<size_t> bytes_;
  std::vector<void*> data_;
  int threads_ = 0;
  std::optional<Program> program_;
};

}  // namespace tflite_ops
