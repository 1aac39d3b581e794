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

// Whether weights are too large for the cache, and larger than the rows that they work on.
bool outweighs(int64_t weight_bytes, const Work& rows);

}  // namespace tflite_ops
