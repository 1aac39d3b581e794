// What a pool's file needs to know of unpools.
#pragma once

#include "fusion/graph.h"

namespace tflite_ops {

// Whether a node is an unpool that reads `tensor` as window offsets, and not as values.
bool reads_as_window_offsets(const Node& node, int tensor);

// Fails unless a pool's or an unpool's values keep their type and quantization.
void check_values_pass_through(const TensorSpec& input, const TensorSpec& output);

}  // namespace tflite_ops
