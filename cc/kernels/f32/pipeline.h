// What keeps the pipelines of 64-bit ARM cores full, and plain forms of it for the other processors.
#pragma once

#include "kernels/abreast.h"

namespace tflite_ops::TFLITE_OPS_ISA {

#ifdef __aarch64__
constexpr bool kMultipliesByLane = true;
#else
constexpr bool kMultipliesByLane = false;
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

// A multiply-add that stays here, and in its sum's register.
TFLITE_OPS_PORTABLE void accumulate(Floats& sum, Floats a, Floats b) {
#ifdef __aarch64__
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
#else
  sum = multiply_add(a, b, sum);
#endif
}

// `a` times `b`, in the register of `a`.
TFLITE_OPS_PORTABLE void multiply_in_place(Floats& a, Floats b) {
#ifdef __aarch64__
  asm volatile("fmul %0.4s, %0.4s, %1.4s" : "+w"(a) : "w"(b));
#else
  a *= b;
#endif
}

TFLITE_OPS_PORTABLE void replace_if_negative(Floats& vector, Floats replacement) {
#ifdef __aarch64__
  const Vec<int32_t> is_negative = bit_cast<Vec<int32_t>>(vector) < 0;
  asm volatile("bit %0.16b, %1.16b, %2.16b" : "+w"(vector) : "w"(replacement), "w"(is_negative));
#else
  vector = bit_cast<Vec<int32_t>>(vector) < 0 ? replacement : vector;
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

}  // namespace tflite_ops::TFLITE_OPS_ISA
