// The delegate, which takes our ops before XNNPACK can, and the layers around them where fusion pays.
#pragma once

#include <list>
#include <mutex>

#include "tflite/kernel.h"

namespace tflite_ops {

class Delegate {
 public:
  explicit Delegate(bool fuse);
  Delegate(const Delegate&) = delete;

  abi::Delegate* handle() { return &handle_; }
  static Delegate& from(const abi::Delegate* handle) { return *static_cast<Delegate*>(handle->data); }

  // The stages that run in the first subgraph that this delegate was applied to.
  std::vector<Program::StageReport> report();

 private:
  struct Partition;

  void take_nodes(abi::Context& context);
  std::shared_ptr<Kernel> make_kernel(abi::Context& context, const abi::IntArray& nodes);

  abi::Delegate handle_{};
  bool fuse_;
  std::mutex mutex_;  // Interpreters on several threads may share a delegate.
  const abi::Context* first_context_ = nullptr;
  std::list<std::weak_ptr<Kernel>> kernels_;
  struct Claim;
  const Claim* claim_ = nullptr;  // While the runtime is making our nodes.
};

}  // namespace tflite_ops
