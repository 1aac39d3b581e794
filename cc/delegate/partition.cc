#include "delegate/partition.h"

#include <map>
#include <mutex>
#include <utility>

#include "base/platform.h"
#include "tflite/context.h"

namespace tflite_ops {
namespace {

std::shared_ptr<Workspace> workspace_of(const abi::Context& context, int threads) {
  static std::mutex mutex;
  [[maybe_unused]] static const bool fork_safe = around_forks([] { mutex.lock(); }, [] { mutex.unlock(); });
  static std::map<std::pair<const abi::Context*, int>, std::weak_ptr<Workspace>> workspaces;
  const std::lock_guard lock(mutex);
  std::erase_if(workspaces, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Workspace>& known = workspaces[{&context, threads}];
  std::shared_ptr<Workspace> workspace = known.lock();
  if (!workspace) known = workspace = std::make_shared<Workspace>(threads);
  return workspace;
}

}  // namespace

void Partition::prepare(abi::Context& context, const abi::Node& node) {
  // If anything fails, nothing is left that could run with stale shapes.
  std::optional<CompiledGraph> previous = std::exchange(compiled_, std::nullopt);
  const BoundGraph bound = bind_graph(context, nodes_, {node.outputs->begin(), node.outputs->end()});
  runtime_index_ = bound.runtime_index;
  const Graph graph = with_shapes(bound.graph);
  resize_outputs(context, graph.tensors);

  // The runtime prepares a graph several times while it loads.
  const int threads = greater(context.recommended_num_threads, 1);
  if (previous && threads == threads_ && graph.tensors == tensors_) {
    compiled_ = std::move(previous);
    return;
  }
  std::shared_ptr<Workspace> workspace = workspace_of(context, threads);
  previous.reset();
  tensors_ = graph.tensors;
  threads_ = threads;
  data_.assign(tensors_.count(), nullptr);
  bytes_.assign(tensors_.count(), 0);
  for (int i = 0; i < tensors_.count(); ++i) {
    if (!tensors_.is_internal(i)) bytes_[i] = static_cast<size_t>(count_bytes(tensors_.spec(i)));
  }
  compiled_.emplace(graph, std::move(workspace));
}

void Partition::resize_outputs(abi::Context& context, const Tensors& tensors) const {
  for (int i = 0; i < tensors.count(); ++i) {
    if (tensors[i].role != Tensor::Role::kOutput) continue;
    Shape shape = tensors.shape(i);
    if (tensors[i].is_vectors) shape = {tensors.rows(i) * shape[kWidth], shape[kChannels]};
    abi::IntArray* dims = make_int_array(std::vector<int>(shape.begin(), shape.end())).release();
    if (context.ResizeTensor(&context, &context.tensors[runtime_index_[i]], dims) != abi::kOk)
      fail(nodes_.back().name, ": the runtime could not resize an output to ", shape);
  }
}

void Partition::invoke(const abi::Context& context) {
  if (!compiled_) fail(nodes_.front().name, ": the node must be prepared before it runs");
  for (size_t i = 0; i < data_.size(); ++i) {
    const abi::Tensor& tensor = context.tensors[runtime_index_[i]];
    if (bytes_[i] > 0 && (!tensor.data || tensor.bytes < bytes_[i])) {
      fail(nodes_.front().name, ": tensor ", runtime_index_[i], " must hold ", bytes_[i],
           " bytes, but has no data of that size");
    }
    data_[i] = tensor.data;
  }
  compiled_->run(data_);
}

}  // namespace tflite_ops
