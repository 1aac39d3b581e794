// Pool and unpool on arrays in the memory of the current CUDA device. Including this needs no CUDA header.
#pragma once

#include "ops/window/plan.h"

struct CUstream_st;

namespace tflite_ops::cuda {

using Stream = CUstream_st*;

struct PoolData {
  const void* input;
  void *values, *indices;
};

struct UnpoolData {
  const void *values, *indices;
  void* output;
};

// Returns once the work is in the stream.
void pool(const WindowPlan& plan, const PoolData& data, Stream stream);

// Waits for the stream, as only the device can tell whether an index is bad.
void unpool(const WindowPlan& plan, Overlap overlap, const UnpoolData& data, Stream stream);

}  // namespace tflite_ops::cuda
