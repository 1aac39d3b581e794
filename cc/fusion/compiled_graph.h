// A graph, compiled for its present shapes.
#pragma once

#include "base/buffer.h"
#include "fusion/graph.h"
#include "fusion/memory.h"

namespace tflite_ops {

// Threads and memory that the graphs of one interpreter share, as they run one after another.
class Workspace {
 public:
  explicit Workspace(int thread_count) : threads(thread_count) {}

  // The memory has at least this size while the result lives. It shrinks to the largest reservation left.
  [[nodiscard]] std::shared_ptr<const int64_t> reserve(int64_t bytes);
  char* memory() const { return memory_.get(); }

  ThreadPool threads;

 private:
  std::vector<std::weak_ptr<const int64_t>> reservations_;
  Buffer<char> memory_;
  int64_t size_ = 0;
};

struct StageReport {
  std::string kernels;
  std::vector<int> nodes;
  double seconds = 0;  // Over all runs.
};

class CompiledGraph {
 public:
  // Needs the shapes.
  CompiledGraph(const Graph& graph, std::shared_ptr<Workspace> workspace);

  // `data` has a pointer for each of the graph's inputs and outputs, by tensor. Allocates nothing.
  void run(const std::vector<void*>& data);

  const std::vector<StageReport>& report() const { return report_; }

  // Why rules did not absorb the nodes that they matched.
  const std::vector<Refusal>& refusals() const { return refusals_; }

 private:
  class Memory;

  void start_report();
  void run_task(const Stage& stage, const std::vector<void*>& data, Range bands, int thread) const;
  void run_step(const Step& step, const Memory& memory, Range bands) const;

  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<const int64_t> reservation_;
  Steps steps_;
  StagePlan stages_;
  MemoryPlan memory_;
  std::vector<StageReport> report_;
  std::vector<Refusal> refusals_;
};

}  // namespace tflite_ops
