// A delegate's view of all nodes, including those that another delegate has taken.
#pragma once

#include <map>

#include "fusion/tensors.h"
#include "tflite/custom_ops.h"

namespace tflite_ops {

class Subgraph {
 public:
  struct Node {
    int index;
    abi::Node io;
    abi::Builtin builtin;
    const char* custom_name;
    std::optional<CustomOp> ours;
    bool available = false;  // Whether no delegate has taken it yet.

    int input(int i) const { return i < io.inputs->size ? io.inputs->begin()[i] : kNoTensor; }
  };

  // Only valid while the runtime is calling the delegate.
  explicit Subgraph(abi::Context& runtime);

  const Node* producer(int tensor) const;
  std::vector<const Node*> readers(int tensor) const;

  // The float constant that a tensor is, or that DEQUANTIZE makes it from; otherwise kNoTensor.
  int float_constant(int tensor) const;

  // Whether it is such a constant, or one of any other type.
  bool is_fixed(int tensor) const;

  // The node that computes a tensor of indices, looking through those that only move or cast values.
  const Node* index_source(int indices) const;

  bool writes_a_variable() const;

  // Fails if another delegate has one half of a standard pair, since it has its own idea of the indices.
  void check_pairs_are_whole() const;

  abi::Context& context;
  std::vector<Node> nodes;

 private:
  std::map<int, size_t> producers_;
  std::multimap<int, size_t> readers_;
};

}  // namespace tflite_ops
