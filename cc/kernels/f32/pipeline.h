// What keeps the pipelines of 64-bit ARM cores full, and plain forms of it for the other processors.
#pragma once

#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

#ifdef __aarch64__
constexpr bool kMultipliesByLane = true;
// The small cores run instructions in order, so this many that do not wait for each other must lie side by
// side.
constexpr int kAbreast = 4;
#else
constexpr bool kMultipliesByLane = false;
constexpr int kAbreast = 1;
#endif

// `sum` plus `a` times one lane of `b`. The lane must be a constant, once loops are unrolled. From anything
// but the instruction itself, GCC would move each lane to a register of its own, and reorder the loads
// between them.
TFLITE_OPS_PORTABLE Floats multiply_add_lane(Floats a, Floats b, int lane, Floats sum) {
#ifdef __aarch64__
#define TFLITE_OPS_LANE(n) \
  if (lane == n) asm volatile("fmla %0.4s, %1.4s, %2.s[" #n "]" : "+w"(sum) : "w"(a), "w"(b));
  TFLITE_OPS_LANE(0)
  TFLITE_OPS_LANE(1)
  TFLITE_OPS_LANE(2)
  TFLITE_OPS_LANE(3)
#undef TFLITE_OPS_LANE
  return sum;
#else
  return multiply_add(a, splat<Floats>(b[lane]), sum);
#endif
}

// These keep NaN. For ARM, compilers would compare and select.
TFLITE_OPS_PORTABLE Floats at_least(Floats vector, Floats min) {
#ifdef __aarch64__
  return vmaxq_f32(vector, min);
#else
  return greater(vector, min);
#endif
}

TFLITE_OPS_PORTABLE Floats at_most(Floats vector, Floats max) {
#ifdef __aarch64__
  return vminq_f32(vector, max);
#else
  return lesser(vector, max);
#endif
}

// Has a vector computed here, and not where it is first used.
TFLITE_OPS_PORTABLE Floats in_order(Floats vector) {
#ifdef __aarch64__
  asm volatile("" : "+w"(vector));
#endif
  return vector;
}

// Replaces each vector by what a chain of stages makes of it, `kAbreast` at a time. A stage is called with
// the last one's result and the vector's number.
template <int Count, class... Stages>
TFLITE_OPS_PORTABLE void in_stages(Floats (&vectors)[Count], Stages... stages) {
  TFLITE_OPS_UNROLL
  for (int first = 0; first < Count; first += kAbreast) {
    Floats results[kAbreast] = {};
    const auto each = [&](auto visit) TFLITE_OPS_INLINE {
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kAbreast; ++i) {
        if (first + i < Count) visit(results[i], first + i);
      }
    };
    each([&](Floats& result, int i) TFLITE_OPS_INLINE { result = vectors[i]; });
    (each([&](Floats& result, int i) TFLITE_OPS_INLINE { result = in_order(stages(result, i)); }), ...);
    each([&](Floats& result, int i) TFLITE_OPS_INLINE { vectors[i] = result; });
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
