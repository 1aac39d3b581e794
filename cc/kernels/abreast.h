// Orders long chains of instructions for the small 64-bit ARM cores, which run them in order.
#pragma once

#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// This many instructions that do not wait for each other must lie side by side.
#ifdef __aarch64__
constexpr int kAbreast = 4;
#else
constexpr int kAbreast = 1;
#endif

// Takes `Count` vectors through a chain of stages, a few at a time. A stage is called with a vector's number,
// and with a value of that vector's that it may set for the next stage.
template <int Count, class Value = Floats, class... Stages>
TFLITE_OPS_PORTABLE void in_stages(Stages... stages) {
  constexpr int kSpareRegisters = kRegisters - Count - 5;  // The stages have up to five constants and masks.
  constexpr int kAtOnce = greater(lesser(kAbreast, kSpareRegisters), 1);
  TFLITE_OPS_UNROLL
  for (int first = 0; first < Count; first += kAtOnce) {
    Value values[kAtOnce] = {};
    const auto run = [&](auto stage) TFLITE_OPS_INLINE {
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i < Count) stage(first + i, values[i]);
      }
    };
    (run(stages), ...);
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
