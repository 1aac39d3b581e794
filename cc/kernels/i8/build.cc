#include "kernels/i8/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {

static void look_up(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count) {
  for (int64_t i = 0; i < count; ++i) output[i] = table[input[i]];
}

extern constexpr I8Kernels kI8Kernels = {.look_up = look_up};

}  // namespace tflite_ops::TFLITE_OPS_ISA
