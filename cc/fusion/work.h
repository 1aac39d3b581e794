// Rough costs: enough to choose between us and the runtime, and to size the tasks of threads.
#pragma once

#include "fusion/tensors.h"

namespace tflite_ops {

struct Work {
  double products = 0;  // Multiply-adds.
  double bytes = 0;     // Read and written.

  double cycles() const;
};

// One pass over each of these tensors. Skips kNoTensor.
Work pass_over(const Tensors& tensors, const std::vector<int>& reads, const std::vector<int>& writes);

}  // namespace tflite_ops
