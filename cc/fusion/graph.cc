#include "fusion/graph.h"

#include "base/error.h"

namespace tflite_ops {
namespace {

// The interpreter counts a tensor's elements in an int.
constexpr int64_t kMaxTensorElements = lesser<int64_t>(INT32_MAX, kMaxElements);

}  // namespace

Graph with_shapes(const Graph& graph) {
  Graph sized = graph;
  for (const Node& node : graph.nodes) {
    naming(node.name, [&] {
      for (int input : node.inputs) count_elements(sized.tensors.shape(input), kMaxTensorElements);
      const Shape shape = node.layer->output_shape(node, sized.tensors);
      count_elements(shape, kMaxTensorElements);
      for (int output : node.outputs) sized.tensors[output].spec.shape = shape;
    });
  }
  return sized;
}

}  // namespace tflite_ops
