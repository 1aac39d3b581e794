#include "delegate/estimate.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "delegate/bound_graph.h"
#include "fusion/fuser.h"
#include "kernels/table.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

// For a height or width that the file leaves open, and declares as 1.
constexpr int64_t kTypicalSize = 256;

// The estimates are rough. A run with none of our ops must promise a gain. One with them gets the benefit of
// the doubt, since two sets of threads would otherwise take turns on the cores.
constexpr double kMostShareWithoutOurOps = 0.97;
constexpr double kMostShareWithOurOps = 1.05;

// The runtime rescales 8-bit values in 32 bits, so its passes over them take longer than their bytes would.
constexpr double kQuantizedPassCost = 2;

// The tensors at which work passes between us and the runtime.
struct Borders {
  std::set<int> outputs;   // Of the run.
  std::set<int> if_taken;  // Between the run and other nodes.
  std::set<int> if_left;   // Between our own ops and any others.
};

Borders find_borders(const Subgraph& subgraph, const std::vector<Node>& run) {
  std::set<int> members;
  for (const Node& node : run) members.insert(node.number);
  Borders borders;
  for (const Node& node : run) {
    const auto note_neighbour = [&](const Subgraph::Node& other, int tensor) {
      if (!members.contains(other.index)) borders.if_taken.insert(tensor);
      if (node.must_be_taken && !other.ours) borders.if_left.insert(tensor);
    };
    for (int input : node.inputs) {
      if (const Subgraph::Node* producer = subgraph.producer(input)) note_neighbour(*producer, input);
    }
    for (int output : node.outputs) {
      const std::vector<const Subgraph::Node*> readers = subgraph.readers(output);
      for (const Subgraph::Node* reader : readers) note_neighbour(*reader, output);
      // A delegate cannot see which tensors are the model's outputs.
      if (readers.empty() || borders.if_taken.contains(output)) borders.outputs.insert(output);
    }
  }
  return borders;
}

Graph typical_graph(const abi::Context& context, const std::vector<Node>& run, const std::set<int>& outputs) {
  BoundGraph bound = bind_graph(context, run, outputs);
  for (int i = 0; i < bound.graph.tensors.count(); ++i) {
    if (bound.graph.tensors[i].is_vectors) continue;
    Shape& shape = bound.graph.tensors[i].spec.shape;
    for (size_t axis : {kHeight, kWidth}) {
      const bool is_placeholder = shape.size() == kImageRank && shape[axis] == 1 &&
                                  is_open(context.tensors[bound.runtime_index[i]], axis);
      if (is_placeholder) shape[axis] = kTypicalSize;
    }
  }
  return with_shapes(bound.graph);
}

double fused_cycles(const FusedGraph& fused) {
  double cycles = 0;
  std::map<int, int> readers;
  for (const auto& group : fused.groups) {
    cycles += group->work(fused.tensors).cycles();
    for (int tensor : group->reads()) ++readers[tensor];
  }
  for (const auto& [tensor, count] : readers) {
    if (tensor == kNoTensor || count > 1 || !fused.tensors.is_internal(tensor)) continue;
    cycles -= profile().costs.handed_on_saving * pass_over(fused.tensors, {tensor}, {tensor}).cycles();
  }
  return cycles;
}

// The cycles of the run if we take it, over those if we do not.
double relative_cycles(const Subgraph& subgraph, const std::vector<Node>& run) {
  const Borders borders = find_borders(subgraph, run);
  const Graph graph = typical_graph(subgraph.context, run, borders.outputs);
  const double handover = profile().costs.handover_cycles;
  const double taken = fused_cycles(fuse(graph)) + handover * static_cast<double>(borders.if_taken.size());
  double left = handover * static_cast<double>(borders.if_left.size());
  for (const Node& node : graph.nodes) {
    Work work = node.layer->unfused_work(node, graph.tensors);
    if (graph.tensors.spec(node.inputs[0]).is_quantized()) work.bytes *= kQuantizedPassCost;
    left += work.cycles();
  }
  return taken / std::max(left, 1.0);
}

}  // namespace

std::string reason_to_leave(const Subgraph& subgraph, const std::vector<Node>& run) {
  const auto is_ours = [](const Node& node) { return node.must_be_taken; };
  const bool has_our_ops = std::any_of(run.begin(), run.end(), is_ours);
  try {
    const double share = relative_cycles(subgraph, run);
    if (share <= (has_our_ops ? kMostShareWithOurOps : kMostShareWithoutOurOps)) return "";
    return "its run of " + text(run.size()) + (run.size() == 1 ? " node" : " nodes") + " would take about " +
           text(std::llround(100 * share)) + "% of the runtime's time with us";
  } catch (const Error& error) {
    // A resize may yet mend the shapes, and around our own ops fusion nearly always pays.
    return has_our_ops ? "" : "its run does not fit the shapes in the file: " + text(error.what());
  }
}

}  // namespace tflite_ops
