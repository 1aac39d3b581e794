// Decides which steps run together, band by band, and how threads share them.
#pragma once

#include "fusion/step.h"

namespace tflite_ops {

// Steps that pass a band of rows from one to the next while it is in the cache. Threads meet between stages.
struct Stage {
  size_t begin, end;  // Its steps.
  int64_t bands;      // How many equal bands all of them can be cut into; 0 for a step that has none.
  int64_t bands_per_task = 1;
};

struct StagePlan {
  std::vector<Stage> stages;
  int threads = 1;  // All that were offered, or one.
};

StagePlan plan_stages(const Tensors& tensors, const Steps& steps, int threads);

// Whether each band of a step touches only the same share of the tensor's rows.
bool stays_in_band(const Tensors& tensors, const Step& step, const Use& use);

}  // namespace tflite_ops
