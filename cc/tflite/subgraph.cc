#include "tflite/subgraph.h"

#include <algorithm>

#include "base/error.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

bool only_moves_values(abi::Builtin code) {
  constexpr abi::Builtin kMoves[] = {abi::kCast,       abi::kReshape,       abi::kSqueeze,
                                     abi::kExpandDims, abi::kSlice,         abi::kStridedSlice,
                                     abi::kTranspose,  abi::kConcatenation, abi::kPad};
  return std::count(std::begin(kMoves), std::end(kMoves), code);
}

}  // namespace

Subgraph::Subgraph(abi::Context& runtime) : context(runtime) {
  abi::IntArray* plan;
  if (context.GetExecutionPlan(&context, &plan) != abi::kOk)
    fail("tflite-ops: the runtime gave no execution plan");
  // Delegates' nodes come after the model's, so the highest number in the plan covers them all.
  const int count = plan->size ? *std::max_element(plan->begin(), plan->end()) + 1 : 0;
  for (int index = 0; index < count; ++index) {
    abi::Node* node;
    abi::Registration* registration;
    if (context.GetNodeAndRegistration(&context, index, &node, &registration) != abi::kOk)
      fail("tflite-ops: the runtime has no node ", index);
    const char* name = registration->builtin_code == abi::kCustom ? registration->custom_name : nullptr;
    nodes.push_back({.index = index,
                     .io = *node,
                     .builtin = registration->builtin_code,
                     .custom_name = name,
                     .ours = custom_op_named(name)});
    if (registration->builtin_code == abi::kDelegate) continue;
    for (int input : *node->inputs) readers_.emplace(input, index);
    for (int output : *node->outputs) producers_[output] = index;
  }
  for (int index : *plan) nodes[index].available = nodes[index].builtin != abi::kDelegate;
}

const Subgraph::Node* Subgraph::producer(int tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? nullptr : &nodes[found->second];
}

std::vector<const Subgraph::Node*> Subgraph::readers(int tensor) const {
  std::vector<const Node*> found;
  const auto [first, end] = readers_.equal_range(tensor);
  for (auto reader = first; reader != end; ++reader) found.push_back(&nodes[reader->second]);
  return found;
}

int Subgraph::float_constant(int tensor) const {
  const Node* source = producer(tensor);
  const bool dequantized = source && source->builtin == abi::kDequantize;
  if (dequantized) tensor = source->input(0);
  if (tensor == kNoTensor) return kNoTensor;
  const abi::Tensor& found = tensor_at(context, tensor);
  return is_constant(found) && found.type == (dequantized ? abi::kFloat16 : abi::kFloat32) ? tensor
                                                                                           : kNoTensor;
}

bool Subgraph::is_fixed(int tensor) const {
  return float_constant(tensor) != kNoTensor ||
         (tensor != kNoTensor && is_constant(tensor_at(context, tensor)));
}

const Subgraph::Node* Subgraph::index_source(int indices) const {
  const Node* source = producer(indices);
  // A damaged model may have a cycle.
  for (size_t steps = 0; source && only_moves_values(source->builtin) && steps < nodes.size(); ++steps)
    source = producer(source->input(0));
  return source;
}

bool Subgraph::writes_a_variable() const {
  return std::any_of(producers_.begin(), producers_.end(), [this](const auto& written) {
    return written.first != kNoTensor && tensor_at(context, written.first).is_variable;
  });
}

void Subgraph::check_pairs_are_whole() const {
  for (const Node& node : nodes) {
    if (node.ours != CustomOp::kStandardUnpool && node.ours != CustomOp::kOwnUnpool) continue;
    const Node* pool = index_source(node.input(1));
    if (!pool || !pool->ours || pool->available == node.available) continue;
    const Node& taken = node.available ? *pool : node;
    fail(name_of(*node.ours), ": another delegate has taken node ", taken.index, " (", name_of(*taken.ours),
         ") but not the other half of its pair, and would misread the indices. Apply the tflite-ops delegate "
         "first");
  }
}

}  // namespace tflite_ops
