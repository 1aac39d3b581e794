// Checks each layer against its inputs, and sizes its outputs.
#pragma once

#include "fusion/graph.h"

namespace tflite_ops {

// The interpreter counts a tensor's elements in an int.
constexpr int64_t kMaxTensorElements = lesser<int64_t>(INT32_MAX, kMaxElements);

// A transposed convolution is one convolution for each cell of its stride. FCN-32s has 1024.
constexpr int64_t kMaxPhases = 4096;

// Fails with the layer's name. Afterwards each unpool's options state its size and padding outright.
void infer_shapes(Graph& graph);

// These need the shapes.
Axis conv_axis(const Graph& graph, const Layer& layer, size_t axis);
Range slice_range(const SliceBounds& bounds, int64_t size);

// Whether a transposed convolution can give `output` cells from `input`.
bool transposes_to(const WindowOptions& window, size_t axis, int64_t input, int64_t output);

}  // namespace tflite_ops
