// What the files in layers/ read a node with.
#pragma once

#include <string_view>

#include "base/error.h"
#include "fusion/graph.h"
#include "tflite/subgraph.h"

namespace tflite_ops {

// Leaves the node with the runtime unless `condition` holds. `reason` is a clause about the node.
inline void require(bool condition, const char* reason) {
  if (!condition) fail(reason);
}

// Reads a builtin op. Inputs go by their place in the node, and tensors are returned by the runtime's
// numbers. Each method fails, with the reason, if the node is not of a form that we run: the runtime then
// judges it.
class BuiltinReader {
 public:
  BuiltinReader(const Subgraph& subgraph, const Subgraph::Node& node) : subgraph_(subgraph), node_(node) {}

  template <class Options>
  const Options& options() const {
    require(node_.io.builtin_data, "it has no options");
    return *static_cast<const Options*>(node_.io.builtin_data);
  }

  int input_count() const { return node_.io.inputs->size; }
  bool has_input(int input) const { return node_.input(input) != kNoTensor; }

  // As the file declares it.
  Shape shape(int input) const;

  // Whether the file leaves the size of an axis to the caller.
  bool is_open(int input, size_t axis) const;

  // A tensor of rank 4, in float32 or quantized to 8 bits.
  int image(int input) const;

  // The same, or a batch of vectors.
  int image_or_vectors(int input) const;

  // A batch of vectors, or of images that have one pixel.
  int pixel(int input) const;

  // Whether the file declares the output as a batch of vectors.
  bool gives_vectors() const;

  // A float32 or float16 constant or, if the node is quantized, one of its type.
  int constant(int input) const;

  // The same, but int8 weights may have a scale for each index of `axis`, and a quantized bias is int32.
  int weights(int input, int axis) const;
  int bias(int input) const;

  // Fails unless the first input is quantized like the output. The runtime would ignore the difference.
  void require_same_quantization() const;

  // Whether `input` is a constant with one value, or with one for each channel of `image`.
  bool is_per_channel(int input, int image) const;

  // The values of an int32 constant.
  Shape integers(int input, size_t count) const;

  // The image whose SHAPE an input is, or kNoTensor.
  int measured_image(int input) const;

  // The node of a layer that gives one tensor of its images' type, and of its first input's rank or this one.
  Node make(std::vector<int> inputs, std::shared_ptr<const Layer> layer) const;
  Node make(std::vector<int> inputs, std::shared_ptr<const Layer> layer, size_t rank) const;

  // The same for a layer that changes its input's type to one of these.
  Node make_converting(int input, std::shared_ptr<const Layer> layer,
                       std::initializer_list<Type> types) const;

  // The node of a layer that gives one tensor of any rank, and of one of these types.
  Node make(std::vector<int> inputs, std::shared_ptr<const Layer> layer,
            std::initializer_list<Type> types) const;

 private:
  const abi::Tensor& tensor(int index) const;
  const abi::Tensor& output() const;
  bool is_image(int index, size_t rank = kImageRank) const;
  int find_constant(int input) const;
  Node with_rank(Node node, size_t rank) const;

  const Subgraph& subgraph_;
  const Subgraph::Node& node_;
};

// Reads a custom op. No one else would run it, so a failure is an error in the model.
class CustomReader {
 public:
  // The op resolver has no subgraph to give.
  CustomReader(const abi::Context& context, const abi::Node& node, const Subgraph* subgraph);

  std::string_view options() const { return options_of(node_); }
  const abi::Tensor& tensor(int index) const;

  // Fails unless the node has from `least` to `most` inputs, and this many outputs.
  void expect_tensors(size_t least, size_t most, size_t output_count) const;

  // Returns the tensor's type.
  Type expect_type(const char* what, int tensor, std::initializer_list<Type> allowed) const;

  Node make(std::shared_ptr<const Layer> layer) const;

  const Subgraph* const subgraph;
  std::vector<int> inputs, outputs;

 private:
  const abi::Context& context_;
  const abi::Node& node_;
};

}  // namespace tflite_ops
