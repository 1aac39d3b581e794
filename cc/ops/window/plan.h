// From window options and shapes to the geometry of a pool or an unpool.
#pragma once

#include "ops/window/options.h"

namespace tflite_ops {

// A pool or an unpool, checked and sized: all that a kernel for any device needs to know.
struct WindowPlan {
  Geometry geometry;
  TensorSpec full, pooled, indices;
};

// These take completed options.
WindowPlan plan_pool(const WindowOptions& options, const TensorSpec& input, Type index_type);
WindowPlan plan_unpool(const WindowOptions& options, const TensorSpec& values, const TensorSpec& indices);

// Whether an unpool's windows lie side by side, with no gap or overlap.
bool windows_tile(const Geometry& geometry);

// Raises the error for an index that names no cell, given its value and its place in the index tensor.
[[noreturn]] void fail_on_index(const Geometry& geometry, double index, int64_t element,
                                const char* advice = "");

}  // namespace tflite_ops
