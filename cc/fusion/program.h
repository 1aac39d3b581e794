// A graph, compiled for its present shapes.
#pragma once

#include <string>

#include "fusion/memory.h"

namespace tflite_ops {

// Threads and memory that the programs of one interpreter share, as they run one after another.
struct Workspace {
  explicit Workspace(int thread_count) : threads(thread_count) {}
  void reserve(int64_t bytes);

  ThreadPool threads;
  Buffer<char> memory;
  int64_t size = 0;
};

class Program {
 public:
  struct StageReport {
    std::string kernels;
    std::vector<int> nodes;
    double seconds = 0;  // Over all runs.
  };

  // Needs the shapes.
  Program(Graph graph, std::shared_ptr<Workspace> workspace);

  // `data` has a pointer for each of the graph's inputs and outputs, by tensor. Allocates nothing.
  void run(const std::vector<void*>& data);

  const std::vector<StageReport>& report() const { return report_; }

 private:
  class TaskFrame;

  void run_task(const Stage& stage, const TaskFrame& frame, Range units) const;

  std::shared_ptr<Workspace> workspace_;
  Steps steps_;
  MemoryPlan plan_;
  std::vector<StageReport> report_;
};

}  // namespace tflite_ops
