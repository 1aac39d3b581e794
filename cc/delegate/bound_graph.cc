#include "delegate/bound_graph.h"

#include <map>
#include <utility>

#include "base/error.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

using Role = Tensor::Role;

Tensor read_tensor(const abi::Context& context, int index, Role role) {
  const abi::Tensor& tensor = tensor_at(context, index);
  // The runtime lets a constant be "resized" to its own shape, though it lies in a read-only mapping.
  if (role != Role::kInput && tensor.allocation_type == abi::kReadOnly)
    fail("tensor ", index, " is a constant, but an output must be writable");
  if (!is_constant(tensor)) return {.spec = spec_of(tensor), .role = role};
  const abi::AffineQuantization* quantization = quantization_of(tensor);
  if (tensor.type != abi::kInt8 || !quantization || quantization->scales->size == 1)
    return {.spec = spec_of(tensor), .role = role, .constant = tensor.data};
  return {.spec = {Type::kInt8, shape_of(tensor)},
          .role = role,
          .constant = tensor.data,
          .channel_scales = quantization->scales->begin()};
}

void treat_as_images(Tensor& vectors) {
  if (std::exchange(vectors.is_vectors, true)) return;
  Shape& shape = vectors.spec.shape;
  if (shape.size() != kVectorRank) fail("a tensor has shape ", shape, ", but must have rank 2");
  shape = {shape.front(), 1, 1, shape.back()};
}

}  // namespace

BoundGraph bind_graph(const abi::Context& context, const std::vector<Node>& nodes,
                      const std::set<int>& outputs) {
  BoundGraph bound;
  bound.graph.nodes = nodes;
  std::map<int, int> numbers;
  const auto number_of = [&](int index, Role role) {
    if (!numbers.contains(index)) {
      numbers[index] = bound.graph.tensors.add(read_tensor(context, index, role));
      bound.runtime_index.push_back(index);
    } else if (role != Role::kInput) {
      fail("tensor ", index, " is written after it was read or written, but must be written once, first");
    }
    return numbers[index];
  };
  for (Node& node : bound.graph.nodes) {
    naming(node.name, [&] {
      for (int& input : node.inputs) input = number_of(input, Role::kInput);
      for (int& output : node.outputs)
        output = number_of(output, outputs.contains(output) ? Role::kOutput : Role::kInternal);
      for (int& vectors : node.vectors) {
        vectors = numbers.at(vectors);
        treat_as_images(bound.graph.tensors[vectors]);
      }
    });
  }
  return bound;
}

}  // namespace tflite_ops
