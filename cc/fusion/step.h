// A step is one kernel bound to its tensors. It tells the memory plan how it uses them.
#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "fusion/match.h"

namespace tflite_ops {

// Where each tensor's rows are while one thread works on one task.
class Frame {
 public:
  virtual Rows rows(int tensor) const = 0;
  // Whether a later step of the same task reads the tensor.
  virtual bool read_soon(int tensor) const = 0;
  virtual void* scratch() const = 0;

 protected:
  ~Frame() = default;
};

struct Use {
  int tensor;
  bool local = true;  // Whether a slice of the step touches only the same slice of the tensor.
  Margins margins{};
};

class Step {
 public:
  virtual ~Step() = default;

  // Runs once before a frame's slices. Only a step that has no slices may use the threads.
  virtual void begin(const Frame&, ThreadPool&) {}
  virtual void run(const Frame& frame, Range slices) const = 0;

  const char* kernel = "";
  std::vector<int> nodes;
  std::vector<Use> reads, writes;
  int64_t slices = 0;  // How many equal bands of rows the work can be cut into; 0 if `begin` does it all.
  int overwritable = kNoTensor;  // A tensor whose memory the output may take.
  int64_t scratch_bytes = 0, weight_bytes = 0;
  double products = 0;  // Multiply-adds.
};

using Steps = std::vector<std::unique_ptr<Step>>;

// Packs the weights, and adds a copy wherever a tensor cannot have the margins that a reader needs.
Steps make_steps(Graph& graph, const std::vector<Group>& groups);

}  // namespace tflite_ops
