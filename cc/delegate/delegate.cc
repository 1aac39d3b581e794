#include "delegate/delegate.h"

#include <algorithm>

#include "delegate/resolver.h"
#include "kernels/table.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

// The user data of a node of ours. Init cannot fail, so an error waits for Prepare.
struct NodeState {
  std::shared_ptr<Partition> partition;
  std::exception_ptr error;
};

void* init(abi::Context* context, const char* buffer, size_t) {
  const auto& params = *reinterpret_cast<const abi::DelegateParams*>(buffer);
  auto* state = new (std::nothrow) NodeState;
  try {
    if (state) state->partition = Delegate::from(params.delegate).make_partition(*context, *params.nodes);
  } catch (...) {
    state->error = std::current_exception();
  }
  return state;
}

abi::Status prepare(abi::Context* context, abi::Node* node) {
  return guarded(context, [&] {
    const auto* state = static_cast<NodeState*>(node->user_data);
    if (!state) throw std::bad_alloc();
    if (state->error) std::rethrow_exception(state->error);
    state->partition->prepare(*context, *node);
  });
}

abi::Status invoke(abi::Context* context, abi::Node* node) {
  return guarded(context, [&] { static_cast<NodeState*>(node->user_data)->partition->invoke(*context); });
}

constexpr abi::Registration kRegistration = {
    .init = init,
    .free = [](abi::Context*, void* state) { delete static_cast<NodeState*>(state); },
    .prepare = prepare,
    .invoke = invoke,
    .builtin_code = abi::kDelegate,
    .custom_name = "TfliteOpsDelegate",
    .version = 1};

// The runtime cannot cut a graph that writes a variable into partitions. So our ops run as the resolver's do.
Claim resolve_without_claiming(const Subgraph& subgraph) {
  Claim claim;
  for (const Subgraph::Node& node : subgraph.nodes) {
    if (!node.available) continue;
    if (node.ours) {
      resolve_in_place(subgraph.context, node.index, *node.ours);
    } else {
      claim.left[node.index] = "the model writes a variable";
    }
  }
  return claim;
}

std::vector<int> numbers_of(const Claim& claim) {
  std::vector<int> numbers;
  for (const auto& [number, node] : claim.taken) numbers.push_back(number);
  for (const auto& [number, error] : claim.invalid) numbers.push_back(number);
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace

Delegate::Delegate(bool fuse) : fuse_(fuse) {
  profile();  // Fails now if TFLITE_OPS_ISA is wrong.
  handle_.data = this;
  handle_.flags = abi::kAllowDynamicTensors;
  handle_.Prepare = [](abi::Context* context, abi::Delegate* handle) {
    return guarded(context, [&] { from(handle).take_nodes(*context); });
  };
}

void Delegate::take_nodes(abi::Context& context) {
  check_abi(context);
  for (const Subgraph::Node& node : Subgraph(context).nodes) {
    const std::lock_guard lock(mutex_);
    if (node.ours) half_inputs_.keep(context, node.io);
  }
  const Subgraph subgraph(context);
  subgraph.check_pairs_are_whole();
  const Claim claim =
      subgraph.writes_a_variable() ? resolve_without_claiming(subgraph) : claim_nodes(subgraph, fuse_);

  const std::lock_guard lock(mutex_);
  if (!first_context_) first_context_ = &context;
  if (&context == first_context_) {
    left_.clear();
    for (const auto& [node, reason] : claim.left) left_.push_back({node, reason});
  }
  partitions_.remove_if([](const std::weak_ptr<Partition>& partition) { return partition.expired(); });
  claim_ = &claim;
  const auto replace = [&](const std::vector<int>& nodes) {
    const auto list = make_int_array(nodes);
    if (context.ReplaceNodeSubsetsWithDelegateKernels(&context, kRegistration, list.get(), &handle_) !=
        abi::kOk)
      fail("tflite-ops: the runtime would not hand over our nodes");
  };
  if (fuse_) return replace(numbers_of(claim));
  // Without fusion each node stays on its own, so every tensor can be read.
  for (int node : numbers_of(claim)) replace({node});
}

std::shared_ptr<Partition> Delegate::make_partition(abi::Context& context, const abi::IntArray& numbers) {
  std::vector<Node> nodes;
  for (int number : numbers) {
    if (claim_->invalid.contains(number)) fail(claim_->invalid.at(number));
    nodes.push_back(claim_->taken.at(number));
  }
  auto partition = std::make_shared<Partition>(std::move(nodes));
  if (&context == first_context_) partitions_.push_back(partition);
  return partition;
}

template <class T>
std::vector<T> Delegate::collect(const std::vector<T>& (CompiledGraph::*list)() const) {
  const std::lock_guard lock(mutex_);
  std::vector<T> all;
  for (const std::weak_ptr<Partition>& known : partitions_) {
    const std::shared_ptr<Partition> partition = known.lock();
    if (!partition || !partition->compiled()) continue;
    const std::vector<T>& some = (partition->compiled()->*list)();
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

std::vector<StageReport> Delegate::report() { return collect(&CompiledGraph::report); }

std::vector<Refusal> Delegate::why_not_absorbed() { return collect(&CompiledGraph::refusals); }

std::vector<Refusal> Delegate::why_left() {
  const std::lock_guard lock(mutex_);
  return left_;
}

}  // namespace tflite_ops
