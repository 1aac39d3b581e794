// A fused activation for any value type.
#pragma once

#include "ops/window/plan.h"

namespace tflite_ops {

// Clamps a range of a tensor's elements. Bounds are real values, also where the tensor is quantized. NaN
// stays.
void activate(const Clamp& clamp, const TensorSpec& spec, void* data, Range elements);

}  // namespace tflite_ops
