#include "tflite/kernel.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "fusion/shapes.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

using Role = Tensor::Role;

std::shared_ptr<Workspace> workspace_of(const abi::Context& context, int threads) {
  static std::mutex mutex;
  [[maybe_unused]] static const int fork_safe =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  static std::map<std::pair<const abi::Context*, int>, std::weak_ptr<Workspace>> workspaces;
  const std::lock_guard lock(mutex);
  for (auto entry = workspaces.begin(); entry != workspaces.end();)
    entry = entry->second.expired() ? workspaces.erase(entry) : std::next(entry);
  std::weak_ptr<Workspace>& known = workspaces[{&context, threads}];
  std::shared_ptr<Workspace> workspace = known.lock();
  if (!workspace) known = workspace = std::make_shared<Workspace>(threads);
  return workspace;
}

}  // namespace

Graph Kernel::build_graph(const abi::Context& context, const abi::Node& node) {
  Graph graph = {{}, layers_};
  const std::set<int> outputs(node.outputs->begin(), node.outputs->end());
  std::map<int, int> numbers;
  runtime_index_.clear();
  const auto renumber = [&](int& index, Role role) {
    const auto [known, is_new] = numbers.emplace(index, static_cast<int>(graph.tensors.size()));
    if (!is_new && role != Role::kInput)
      fail("tensor ", index, " is written after it was read or written, but must be written once, first");
    if (is_new) {
      const abi::Tensor& tensor = tensor_at(context, index);
      // The runtime lets a constant be "resized" to its own shape, though it lies in a read-only mapping.
      if (role != Role::kInput && tensor.allocation_type == abi::kReadOnly)
        fail("tensor ", index, " is a constant, but an output must be writable");
      const bool fixed = role == Role::kInput && is_constant(tensor) &&
                         (tensor.type == abi::kFloat32 || tensor.type == abi::kFloat16);
      graph.tensors.push_back({spec_of(tensor), role, fixed ? tensor.data : nullptr});
      runtime_index_.push_back(index);
    }
    index = known->second;
  };
  for (Layer& layer : graph.layers) {
    naming(layer.name, [&] {
      for (int& input : layer.inputs) renumber(input, Role::kInput);
      for (int& output : layer.outputs)
        renumber(output, outputs.count(output) ? Role::kOutput : Role::kInternal);
    });
  }
  return graph;
}

void Kernel::prepare(abi::Context& context, const abi::Node& node) {
  std::optional<Program> previous = std::exchange(program_, std::nullopt);
  Graph graph = build_graph(context, node);
  infer_shapes(graph);
  bytes_.clear();
  for (size_t i = 0; i < graph.tensors.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    bytes_.push_back(tensor.role == Role::kInternal ? 0 : static_cast<size_t>(count_bytes(tensor.spec)));
    if (tensor.role != Role::kOutput) continue;
    const std::vector<int> dims(tensor.spec.shape.begin(), tensor.spec.shape.end());
    if (context.ResizeTensor(&context, &context.tensors[runtime_index_[i]], make_int_array(dims).release()) !=
        abi::kOk) {
      fail(layers_.back().name, ": the runtime could not resize an output to ", tensor.spec.shape);
    }
  }

  // The runtime prepares a graph several times while it loads.
  const int threads = std::max(context.recommended_num_threads, 1);
  const auto same = [](const Tensor& a, const Tensor& b) {
    return a.spec == b.spec && a.constant == b.constant;
  };
  if (previous && threads == threads_ &&
      std::equal(tensors_.begin(), tensors_.end(), graph.tensors.begin(), graph.tensors.end(), same)) {
    program_ = std::move(previous);
    return;
  }
  std::shared_ptr<Workspace> workspace = workspace_of(context, threads);
  previous.reset();
  tensors_ = graph.tensors, threads_ = threads;
  data_.assign(tensors_.size(), nullptr);
  program_.emplace(std::move(graph), std::move(workspace));
}

void Kernel::invoke(const abi::Context& context) {
  if (!program_) fail(layers_.front().name, ": the node must be prepared before it runs");
  for (size_t i = 0; i < data_.size(); ++i) {
    const abi::Tensor& tensor = context.tensors[runtime_index_[i]];
    if (bytes_[i] > 0 && (!tensor.data || tensor.bytes < bytes_[i])) {
      fail(layers_.front().name, ": tensor ", runtime_index_[i], " must hold ", bytes_[i],
           " bytes, but has no data of that size");
    }
    data_[i] = tensor.data;
  }
  program_->run(data_);
}

}  // namespace tflite_ops
