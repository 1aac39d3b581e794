// Small helpers for code that is compiled several times: once per instruction set, and for CUDA.
#pragma once

#include <cstdint>

// `static` keeps the linker from swapping one instruction set's copy of a function for another's.
#ifdef __CUDACC__
#define TFLITE_OPS_PORTABLE static __host__ __device__ __forceinline__
#else
#define TFLITE_OPS_PORTABLE [[gnu::always_inline]] static inline
#endif

// For members and lambdas, which cannot be static.
#define TFLITE_OPS_INLINE __attribute__((always_inline))

namespace tflite_ops {

template <class T>
TFLITE_OPS_PORTABLE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TFLITE_OPS_PORTABLE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// These take a numerator of either sign and a positive denominator.
TFLITE_OPS_PORTABLE constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
TFLITE_OPS_PORTABLE constexpr int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
TFLITE_OPS_PORTABLE constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <class To, class From>
TFLITE_OPS_PORTABLE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

// The integers from `begin` up to, and without, `end`.
struct Range {
  int64_t begin, end;

  TFLITE_OPS_INLINE constexpr int64_t size() const { return end - begin; }
  TFLITE_OPS_INLINE constexpr bool contains(int64_t value) const { return value >= begin && value < end; }
};

}  // namespace tflite_ops
