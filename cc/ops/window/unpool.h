// Max unpooling, on the CPU.
#pragma once

#include <memory>

#include "ops/window/scatter.h"
#include "ops/window/small_planes.h"
#include "ops/window/sweep.h"

namespace tflite_ops {

class Unpool {
 public:
  // Takes completed options. `advice` ends the error for an index outside its window.
  Unpool(const WindowOptions& options, const TensorSpec& values, const TensorSpec& indices,
         const char* advice = "");

  const WindowPlan& plan() const { return plan_; }

  // A large output is written past the cache, unless `keep_in_cache` is set.
  void run(const WindowData& data, ThreadPool& threads, bool keep_in_cache) const;

  // Whether each pooled row makes its own rows of the output, which `run_rows` needs.
  bool splits_into_rows() const;
  void run_rows(const WindowData& data, Range pooled_rows, bool keep_in_cache) const;

  // Raises the error for the first index in these pooled rows that names no cell, if there is one.
  void check_rows(const void* indices, Range pooled_rows) const { scatter_.check_rows(indices, pooled_rows); }

 private:
  const Sweep& sweep_for(const void* output, bool keep_in_cache) const;
  void run_small_planes(const WindowData& data, ThreadPool& threads) const;
  bool run_windows(const WindowData& data, ThreadPool& threads, const Sweep& sweep) const;
  bool run_blocks(const WindowData& data, ThreadPool& threads) const;
  void fill_margins(void* output) const;

  WindowPlan plan_;
  Sweep sweep_, streaming_sweep_;
  Scatter scatter_;
  Clamp activation_;
  BlockKernel* block_kernel_;  // Null where it does not serve.
  bool always_scatters_;
  std::optional<SmallPlanes> small_planes_;     // Only for window offsets.
  std::unique_ptr<const Unpool> block_unpool_;  // For one block of those.
};

}  // namespace tflite_ops
