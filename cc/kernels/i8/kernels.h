// The kernels on 8-bit integers.
#pragma once

#include <cstdint>

namespace tflite_ops {

// Replaces each byte by its entry in a table of 256.
using LookUpKernel = void(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count);

struct I8Kernels {
  LookUpKernel* look_up;
};

}  // namespace tflite_ops
