// A step is one kernel bound to its tensors. Its work is cut into equal bands of rows, and it tells the
// memory plan which rows of each tensor a band touches.
#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "fusion/tensors.h"
#include "ops/rows.h"

namespace tflite_ops {

// Where each tensor's rows are while one thread works on one task.
class TaskMemory {
 public:
  // Null rows for kNoTensor.
  virtual Rows rows(int tensor) const = 0;
  // Whether a later step of the same task reads the tensor.
  virtual bool read_soon(int tensor) const = 0;
  virtual void* scratch() const = 0;
  // The part of each row that the task is to write, in the way that its step splits.
  virtual Share share() const = 0;

  void* start_of(int tensor) const { return rows(tensor).row<void>(0); }

 protected:
  ~TaskMemory() = default;
};

// Band b of an image touches `count` of a tensor's rows in that image, from row `b * step + first` on.
struct Reach {
  int64_t step = 1, first = 0, count = 1;

  static Reach own_rows(int64_t rows = 1) { return {.step = rows, .count = rows}; }
  static Reach any_row() { return {.step = 0}; }

  // That of a window which moves down the rows: a window's or a convolution's axis.
  template <class Axis>
  static Reach of_window(const Axis& y) {
    return {.step = y.stride, .first = -y.pad, .count = (y.kernel - 1) * y.dilation + 1};
  }
};

struct Use {
  int tensor;
  Reach reach;
  Margins margins{};
};

// How threads can share a step's rows, other than band by band.
enum class Split { kNone, kColumns, kChannels };

class Step {
 public:
  virtual ~Step() = default;

  // Runs once before a frame's bands. Only a step that has no bands may use the threads.
  virtual void begin(const TaskMemory&, ThreadPool&) {}
  virtual void run(const TaskMemory& memory, Range bands) const = 0;

  const char* kernel = "";
  std::vector<int> nodes;
  std::vector<Use> reads, writes;
  int64_t bands = 0;             // Over the whole batch; 0 if `begin` does all the work.
  int overwritable = kNoTensor;  // A tensor whose memory the output may take.
  // Whether it finds rows by their distance from the first, so not in a ring.
  bool needs_linear_rows = false;
  Split split = Split::kNone;
  int64_t scratch_bytes = 0, weight_bytes = 0;
  double products = 0;  // Multiply-adds.
};

using Steps = std::vector<std::unique_ptr<Step>>;

// The rows of any number of tensors, listed at the start of a step's scratch memory.
class SourceTable {
 public:
  explicit SourceTable(std::vector<int> tensors) : tensors_(std::move(tensors)) {}

  int64_t bytes() const { return round_up(tensors_.size() * sizeof(Rows), kCacheLine); }

  const Rows* fill(const TaskMemory& memory) const {
    auto* table = static_cast<Rows*>(memory.scratch());
    for (size_t i = 0; i < tensors_.size(); ++i) table[i] = memory.rows(tensors_[i]);
    return table;
  }

 private:
  std::vector<int> tensors_;
};

}  // namespace tflite_ops
