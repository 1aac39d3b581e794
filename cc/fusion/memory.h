// Decides where each tensor lives.
#pragma once

#include "fusion/stages.h"

namespace tflite_ops {

struct Placement {
  enum class Home {
    kRuntime,  // An input or an output.
    kArena,    // Whole, for as long as a later stage reads it.
    kScratch,  // One slab's rows per thread, as it never leaves its stage.
    kRing,     // A lead-in's last few rows, per thread.
  };
  Home home = Home::kRuntime;
  int64_t offset = 0;  // Of its first row's left margin.
  int64_t rows = 1, ring_rows = 0;
  int64_t left = 0, row_bytes = 0, right = 0;  // A row and its margins, in bytes.
  int64_t stride = 0;
  uint8_t zero = 0;            // Each byte of the margins.
  bool read_in_stage = false;  // Whether the stage that writes it also reads it.
};

struct MemoryPlan {
  std::vector<Placement> placements;  // By tensor.
  int64_t arena_bytes = 0;
  int64_t scratch_bytes = 0;  // Per thread. It starts with the steps' own scratch memory.
};

MemoryPlan plan_memory(const Tensors& tensors, const Steps& steps, const std::vector<Stage>& stages);

}  // namespace tflite_ops
