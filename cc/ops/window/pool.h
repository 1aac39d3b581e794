// Max pooling with indices, on the CPU.
#pragma once

#include <memory>

#include "base/thread_pool.h"
#include "ops/window/pick_table.h"
#include "ops/window/small_planes.h"
#include "ops/window/strips.h"
#include "ops/window/sweep.h"

namespace tflite_ops {

class Pool {
 public:
  // Takes completed options.
  Pool(const WindowOptions& options, const TensorSpec& input, Type index_type);

  const WindowPlan& plan() const { return plan_; }

  void run(const WindowData& data, ThreadPool& threads) const;
  void run_rows(const WindowData& data, Range pooled_rows) const;

 private:
  WindowPlan plan_;
  Sweep sweep_;
  Clamp activation_;
  std::optional<PickTable> picks_;
  std::optional<Strips> strips_;
  std::optional<SmallPlanes> small_planes_;
  std::unique_ptr<const Pool> block_pool_;  // For one block of those.
};

// How many pooled rows make a piece of work that is worth handing to another thread.
int64_t rows_per_task(const WindowPlan& plan);

}  // namespace tflite_ops
