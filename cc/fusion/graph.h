// A run of layers, free of any runtime's types. The kinds of layer are in layers/.
#pragma once

#include <memory>
#include <string>

#include "fusion/work.h"

namespace tflite_ops {

class Fuser;
struct Node;

// What a layer works on where its tensors are quantized.
enum class Numbers {
  kAny,             // It only moves or compares values.
  kLevels,          // Of the type that the kernels multiply.
  kReals,           // Floats: its inputs are dequantized, and its result is quantized.
  kLevelsAsFloats,  // The same, for an op whose scales the runtime ignores.
};

// A kind of layer with its parameters. Which tensors it works on is in its node.
class Layer {
 public:
  virtual ~Layer() = default;

  // Checks the inputs, and gives the shape of the node's outputs.
  virtual Shape output_shape(const Node& node, const Tensors& tensors) const = 0;

  // What the node costs if we do not fuse it.
  virtual Work unfused_work(const Node& node, const Tensors& tensors) const = 0;

  virtual Numbers numbers(const Node&, const Tensors&) const { return Numbers::kReals; }

  // Adds the node to the group before it, or starts a group.
  virtual void fuse(const Node& node, Fuser& fuser) const = 0;
};

struct Node {
  const char* name = "";  // For errors.
  int number = 0;         // In the model.
  std::vector<int> inputs, outputs;
  std::vector<int> vectors;  // Those of both that have kVectorRank in the model.
  size_t images = 1;         // How many of the inputs come before any constants or indices.
  std::shared_ptr<const Layer> layer;
  bool must_be_taken = false;  // Whether it is one of our own ops, or one that some runtimes get wrong.

  int optional_input(size_t i) const { return i < inputs.size() ? inputs[i] : kNoTensor; }
};

struct Graph {
  Tensors tensors;
  std::vector<Node> nodes;  // In an order in which they can run.
};

// Why something was not done to a node, as a clause about it. It holds no text from the model.
struct Refusal {
  int node;
  std::string reason;
};

// The graph with a shape for every tensor, found from those of its inputs. Fails with the node's name.
Graph with_shapes(const Graph& graph);

// The usual `unfused_work`: one pass over the node's tensors.
inline Work pass_over(const Tensors& tensors, const Node& node) {
  return pass_over(tensors, node.inputs, node.outputs);
}

}  // namespace tflite_ops
