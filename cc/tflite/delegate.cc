#include "tflite/delegate.h"

#include <algorithm>
#include <set>

#include "fusion/claim.h"
#include "tflite/builtin_ops.h"
#include "tflite/context.h"

namespace tflite_ops {

// The nodes that we take from a subgraph.
struct Delegate::Claim {
  Claim(const Subgraph& subgraph, bool fuse);
  void mark_layers_before_pools(const Subgraph& subgraph);

  std::set<int> nodes;
  std::map<int, Layer> layers;        // By node.
  std::map<int, std::string> errors;  // Kept until Prepare, where the resolver reports them too.
};

Delegate::Claim::Claim(const Subgraph& subgraph, bool fuse) {
  for (const Subgraph::Node& node : subgraph.nodes) {
    if (!node.available || !node.ours) continue;
    nodes.insert(node.index);
    try {
      layers[node.index] = subgraph.read_ours(node);
    } catch (const Error& error) {
      errors[node.index] = error.what();
    }
  }
  if (nodes.empty() || !fuse) return;

  std::vector<Layer> candidates;
  for (const Subgraph::Node& node : subgraph.nodes) {
    if (layers.count(node.index)) {
      candidates.push_back(layers[node.index]);
    } else if (node.available) {
      if (std::optional<Layer> layer = read_builtin_op(subgraph, node))
        candidates.push_back(std::move(*layer));
    }
  }
  const std::vector<bool> worth = worth_fusing(candidates);
  for (size_t i = 0; i < candidates.size(); ++i) {
    if (!worth[i]) continue;
    nodes.insert(candidates[i].node);
    layers[candidates[i].node] = candidates[i];
  }
  mark_layers_before_pools(subgraph);
}

void Delegate::Claim::mark_layers_before_pools(const Subgraph& subgraph) {
  std::set<int> reach_a_pool;
  for (auto node = subgraph.nodes.rbegin(); node != subgraph.nodes.rend(); ++node) {
    const auto layer = layers.find(node->index);
    const bool precedes = std::any_of(node->io.outputs->begin(), node->io.outputs->end(),
                                      [&](int output) { return reach_a_pool.count(output); });
    if (layer != layers.end()) layer->second.precedes_indices = precedes;
    if (precedes || (layer != layers.end() && layer->second.op == Op::kPool))
      reach_a_pool.insert(node->io.inputs->begin(), node->io.inputs->end());
  }
}

// The user data of a node of ours.
struct Delegate::Partition {
  std::shared_ptr<Kernel> kernel;
  std::exception_ptr error;
};

Delegate::Delegate(bool fuse) : fuse_(fuse) {
  handle_.data = this;
  handle_.flags = abi::kAllowDynamicTensors;
  handle_.Prepare = [](abi::Context* context, abi::Delegate* handle) {
    return guarded(context, [&] { from(handle).take_nodes(*context); });
  };
}

void Delegate::take_nodes(abi::Context& context) {
  static constexpr abi::Registration kRegistration = {
      [](abi::Context* runtime, const char* buffer, size_t) -> void* {
        const auto& params = *reinterpret_cast<const abi::DelegateParams*>(buffer);
        auto* partition = new (std::nothrow) Partition;
        try {
          if (partition) partition->kernel = from(params.delegate).make_kernel(*runtime, *params.nodes);
        } catch (...) {
          partition->error = std::current_exception();
        }
        return partition;
      },
      [](abi::Context*, void* partition) { delete static_cast<Partition*>(partition); },
      [](abi::Context* runtime, abi::Node* node) {
        return guarded(runtime, [&] {
          const auto* partition = static_cast<Partition*>(node->user_data);
          if (!partition) throw std::bad_alloc();
          if (partition->error) std::rethrow_exception(partition->error);
          partition->kernel->prepare(*runtime, *node);
        });
      },
      [](abi::Context* runtime, abi::Node* node) {
        return guarded(runtime, [&] { static_cast<Partition*>(node->user_data)->kernel->invoke(*runtime); });
      },
      nullptr,
      abi::kDelegate,
      "TfliteOpsDelegate",
      1,
      {}};

  check_abi(context);
  const Subgraph subgraph(context);
  subgraph.check_pairs_are_whole();
  const Claim claim(subgraph, fuse_);

  const std::lock_guard lock(mutex_);
  if (!first_context_) first_context_ = &context;
  kernels_.remove_if([](const std::weak_ptr<Kernel>& kernel) { return kernel.expired(); });
  claim_ = &claim;
  const auto replace = [&](const std::vector<int>& nodes) {
    if (context.ReplaceNodeSubsetsWithDelegateKernels(&context, kRegistration, make_int_array(nodes).get(),
                                                      &handle_) != abi::kOk) {
      fail("tflite-ops: the runtime would not hand over our nodes");
    }
  };
  // Without fusion each node stays on its own, so every tensor can be read.
  if (fuse_) return replace({claim.nodes.begin(), claim.nodes.end()});
  for (int node : claim.nodes) replace({node});
}

std::shared_ptr<Kernel> Delegate::make_kernel(abi::Context& context, const abi::IntArray& nodes) {
  std::vector<Layer> layers;
  for (int node : nodes) {
    if (claim_->errors.count(node)) fail(claim_->errors.at(node));
    layers.push_back(claim_->layers.at(node));
  }
  auto kernel = std::make_shared<Kernel>(std::move(layers));
  if (&context == first_context_) kernels_.push_back(kernel);
  return kernel;
}

std::vector<Program::StageReport> Delegate::report() {
  const std::lock_guard lock(mutex_);
  std::vector<Program::StageReport> stages;
  for (const std::weak_ptr<Kernel>& known : kernels_) {
    const std::shared_ptr<Kernel> kernel = known.lock();
    if (kernel && kernel->program())
      stages.insert(stages.end(), kernel->program()->report().begin(), kernel->program()->report().end());
  }
  return stages;
}

}  // namespace tflite_ops
