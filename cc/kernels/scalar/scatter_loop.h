// The scatter's inner loop. It is scalar, so one build serves every instruction set.
#pragma once

#include "base/type.h"

namespace tflite_ops {

// Values whose indices are expected to pass a quick test. Index `i` of pixel `x` and channel `c` lands at
// `origin + x * pixel_step + c * channel_step`, plus `offsets[i]` or, with no offsets, `i * scale`.
struct ScatterRun {
  const void *values, *indices;
  void* output;
  int64_t channels;
  int64_t origin, pixel_step, channel_step, scale;
  const int64_t* offsets;
  uint64_t limit;    // Indices are below this.
  uint64_t allowed;  // With offsets, bit `i % 64` is set too.
  bool saturates;    // Whether sums are of quantized values,
  int zero_point;    // with this zero.
};

// Writes elements until an index fails the test, and returns that element, or the end.
using ScatterKernel = int64_t(const ScatterRun& run, Range elements);

ScatterKernel* scatter_kernel(Type values, Type indices, bool sums);

}  // namespace tflite_ops
