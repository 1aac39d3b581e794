// The ways to unpool when windows do not tile, or indices leave them. The pooled tensor is not empty.
#pragma once

#include "cuda/cuda.h"

namespace tflite_ops::cuda {

// Writes each output once, from the windows that reach it. Ignores indices outside their own window.
void gather(const WindowPlan& plan, bool sums, const UnpoolData& data, Stream stream);

// Takes any indices, and fails on the first bad one. Waits for the stream.
void scatter(const WindowPlan& plan, bool sums, const UnpoolData& data, Stream stream);

}  // namespace tflite_ops::cuda
