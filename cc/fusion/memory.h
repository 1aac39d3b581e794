// Decides which steps run together, band by band, and where each tensor lives.
#pragma once

#include "fusion/step.h"

namespace tflite_ops {

// Steps that pass a band of rows from one to the next while it is in the cache. Threads meet between stages.
struct Stage {
  size_t begin, end;  // Its steps.
  int64_t units;      // How many equal bands all of them can be cut into; 0 for a step that has no slices.
  int64_t grain;      // Units per task.
};

struct Placement {
  enum class Home {
    kRuntime,  // An input or an output.
    kArena,    // Whole, for as long as a later stage reads it.
    kScratch,  // One task's rows per thread, as it never leaves its stage.
  };
  Home home = Home::kRuntime;
  int64_t offset = 0;  // Of its first row's left margin.
  int64_t rows = 1;
  int64_t left = 0, row_bytes = 0, right = 0;  // A row and its margins, in bytes.
  int64_t stride = 0;
  bool read_in_stage = false;  // Whether the stage that writes it also reads it.
};

struct MemoryPlan {
  std::vector<Stage> stages;
  std::vector<Placement> placements;  // By tensor.
  int threads = 1;                    // All that were offered, or one.
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // Per thread. It starts with the steps' own scratch memory.
};

MemoryPlan plan_memory(const Graph& graph, const Steps& steps, int threads);

}  // namespace tflite_ops
