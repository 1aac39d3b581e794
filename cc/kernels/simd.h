// Native-width vectors on the compilers' vector extensions, and the few intrinsics that those lack.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "base/portable.h"
#include "kernels/profile.h"

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#define TFLITE_OPS_UNROLL _Pragma("GCC unroll 40")

namespace tflite_ops::TFLITE_OPS_ISA {

constexpr int kVectorBytes = TFLITE_OPS_VECTOR_BYTES;
constexpr int kRegisters = kProfile.registers;

// 32-bit NEON takes denormals for zero.
#ifdef __arm__
constexpr bool kComparesDenormals = false;
#else
constexpr bool kComparesDenormals = true;
#endif

template <class T, int N>
struct VectorOf {
  typedef T type __attribute__((vector_size(N * sizeof(T))));
};
template <class T, int N = kVectorBytes / sizeof(T)>
using Vec = typename VectorOf<T, N>::type;

template <class V>
using LaneOf = std::decay_t<decltype(std::declval<V>()[0])>;
template <class V>
constexpr int kLanesOf = sizeof(V) / sizeof(LaneOf<V>);

using Floats = Vec<float>;
constexpr int kFloats = kLanesOf<Floats>;

template <class V, class Lane, int... I>
TFLITE_OPS_PORTABLE V generate(Lane lane, std::integer_sequence<int, I...>) {
  return V{static_cast<LaneOf<V>>(lane(I))...};
}

// The vector whose lane i is `lane(i)`.
template <class V, class Lane>
TFLITE_OPS_PORTABLE V generate(Lane lane) {
  return generate<V>(lane, std::make_integer_sequence<int, kLanesOf<V>>{});
}

template <class V, class T>
TFLITE_OPS_PORTABLE V splat(T value) {
  return static_cast<LaneOf<V>>(value) - V{};
}

// Reads one element per lane, widening narrower integers.
template <class V, class T>
TFLITE_OPS_PORTABLE V load(const T* from) {
  if constexpr (sizeof(T) == sizeof(LaneOf<V>)) {
    V vector;
    __builtin_memcpy(&vector, from, sizeof vector);
    return vector;
  } else {
    return generate<V>([from](int i) { return from[i]; });
  }
}

// Converts each lane. GCC vectorises a change of width only by a factor of two.
template <class T, class V>
TFLITE_OPS_PORTABLE Vec<T, kLanesOf<V>> convert(V vector) {
  if constexpr (sizeof(LaneOf<V>) == 8 && sizeof(T) < 4) {
    return convert<T>(convert<int32_t>(vector));
  } else if constexpr ((sizeof(LaneOf<V>) == 4 && sizeof(T) == 1) ||
                       (sizeof(LaneOf<V>) == 1 && sizeof(T) == 4)) {
    return convert<T>(convert<int16_t>(vector));
  } else {
    return __builtin_convertvector(vector, Vec<T, kLanesOf<V>>);
  }
}

// Writes one element per lane.
template <class T, class V>
TFLITE_OPS_PORTABLE void store(T* to, V vector) {
  const auto converted = convert<T>(vector);
  __builtin_memcpy(to, &converted, sizeof converted);
}

// Stores to an aligned address past the cache, where the processor can. `end_streaming` must follow.
template <class T, class V>
TFLITE_OPS_PORTABLE void stream(T* to, V vector) {
#ifdef __x86_64__
  if constexpr (sizeof(T) == sizeof(LaneOf<V>)) {
#if TFLITE_OPS_VECTOR_BYTES == 16
    return _mm_stream_si128(reinterpret_cast<__m128i*>(to), bit_cast<__m128i>(vector));
#elif TFLITE_OPS_VECTOR_BYTES == 32
    return _mm256_stream_si256(reinterpret_cast<__m256i*>(to), bit_cast<__m256i>(vector));
#elif defined(__AVX512F__)
    return _mm512_stream_si512(reinterpret_cast<__m512i*>(to), bit_cast<__m512i>(vector));
#endif
  }
#endif
  store(to, vector);
}

TFLITE_OPS_PORTABLE void end_streaming() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

// Keeps a pointer in a register as it is. GCC would rather derive each address anew, at twice the
// instructions.
template <class T>
TFLITE_OPS_PORTABLE T* pinned(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

// Makes a vector that was just loaded stay in a register. GCC would rather load it again for each use.
template <class V>
TFLITE_OPS_PORTABLE V held(V vector) {
#if defined(__AVX512F__) || (defined(__x86_64__) && TFLITE_OPS_VECTOR_BYTES < 64)
  asm("" : "+v"(vector));
#endif
  return vector;
}

template <class V>
TFLITE_OPS_PORTABLE bool any(V mask) {
  const auto words = bit_cast<Vec<uint64_t, sizeof(V) / 8>>(mask);
  uint64_t set = 0;
  TFLITE_OPS_UNROLL
  for (size_t i = 0; i < sizeof(V) / 8; ++i) set |= words[i];
  return set != 0;
}

template <class Pattern, class V, int... I>
TFLITE_OPS_PORTABLE V shuffle(V a, V b, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(a, b, Pattern::source(I, sizeof...(I))...);
}

// The vector whose lane i is lane `Pattern::source(i, lanes)` of `a` followed by `b`.
template <class Pattern, class V>
TFLITE_OPS_PORTABLE V shuffle(V a, V b) {
  return shuffle<Pattern>(a, b, std::make_integer_sequence<int, kLanesOf<V>>{});
}

// Every second lane, from lane `A` of the first vector and lane `B` of the second, but within each 16 bytes,
// which is cheaper. `regroup` puts the result in order.
template <int LaneBytes, int A, int B>
struct Alternate {
  static constexpr int source(int i, int n) {
    const int group = lesser(16 / LaneBytes, n);
    const int first = i / group * group;
    const int doubled = 2 * (i % group);
    return doubled < group ? first + doubled + A : n + first + doubled - group + B;
  }
};

template <int A, int B = A, class V>
TFLITE_OPS_PORTABLE V alternate(V a, V b) {
  return shuffle<Alternate<sizeof(LaneOf<V>), A, B>>(a, b);
}

template <int Run>
struct Regroup {
  static constexpr int source(int i, int n) {
    return (i < n / 2 ? i / Run * 2 * Run : (i - n / 2) / Run * 2 * Run + Run) + i % Run;
  }
};

// `Bytes` is the vector's size when it was shuffled; it may have been widened since.
template <int Bytes = kVectorBytes, class V>
TFLITE_OPS_PORTABLE V regroup(V vector) {
  if constexpr (Bytes <= 16) {
    return vector;
  } else {
    const auto pieces = bit_cast<Vec<double>>(vector);
    return bit_cast<V>(shuffle<Regroup<kVectorBytes / Bytes>>(pieces, pieces));
  }
}

// The lower (0) or upper (1) halves of two vectors, interleaved.
template <int Part>
struct Interleave {
  static constexpr int source(int i, int n) { return i % 2 * n + Part * n / 2 + i / 2; }
};

// The sums of neighbouring lanes of `a`, followed by those of `b`.
TFLITE_OPS_PORTABLE Floats add_pairs(Floats a, Floats b) {
#ifdef __aarch64__
  return vpaddq_f32(a, b);
#else
  return regroup(alternate<0>(a, b) + alternate<1>(a, b));
#endif
}

// `Count` floats, repeated across a vector.
template <int Count>
TFLITE_OPS_PORTABLE Floats broadcast(const float* from) {
#if defined(__AVX512F__)
  // The forms with a mask, as GCC takes the others to read an uninitialised value.
  if constexpr (Count == 4) return _mm512_maskz_broadcast_f32x4(0xffff, _mm_loadu_ps(from));
  if constexpr (Count == 8) return _mm512_maskz_broadcast_f32x8(0xffff, _mm256_loadu_ps(from));
#elif TFLITE_OPS_VECTOR_BYTES == 32
  if constexpr (Count == 4) return _mm256_broadcast_ps(reinterpret_cast<const __m128*>(from));
#elif defined(__arm__)
  if constexpr (Count == 2) return bit_cast<Floats>(vcombine_f32(vld1_f32(from), vld1_f32(from)));
#endif
  if constexpr (Count == 2) {
    uint64_t pair;
    __builtin_memcpy(&pair, from, sizeof pair);
    return bit_cast<Floats>(generate<Vec<double>>([pair](int) { return bit_cast<double>(pair); }));
  }
  return generate<Floats>([from](int i) { return from[i % Count]; });
}

// The build allows the compiler to fuse this.
TFLITE_OPS_PORTABLE Floats multiply_add(Floats a, Floats b, Floats sum) { return a * b + sum; }

// Reads `count` floats, at most a vector; the other lanes are zero.
TFLITE_OPS_PORTABLE Floats load_first(const float* from, int count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(static_cast<__mmask16>((1u << count) - 1), from);
#elif TFLITE_OPS_VECTOR_BYTES == 32
  return _mm256_maskload_ps(from, bit_cast<__m256i>(generate<Vec<int32_t>>([](int i) { return i; }) < count));
#else
  if (count == kFloats) return load<Floats>(from);
  return generate<Floats>([=](int i) { return i < count ? from[i] : 0; });
#endif
}

// Writes the first `count` lanes, less than a vector. AVX2's masked store is too slow on AMD processors to be
// of use.
template <class V, int N = kLanesOf<V>>
TFLITE_OPS_PORTABLE void store_first(float* to, V vector, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1u << count) - 1), vector);
#else
  using Part = Vec<float, N / 2>;
  Part rest = generate<Part>([vector](int i) { return vector[i]; });
  if (count & N / 2) {
    store(to, rest);
    rest = generate<Part>([vector](int i) { return vector[N / 2 + i]; });
    to += N / 2;
  }
  if constexpr (N > 2) store_first(to, rest, count);
#endif
}

// These take up to a whole vector.
TFLITE_OPS_PORTABLE Floats load_some(const float* from, int count) {
  return count == kFloats ? load<Floats>(from) : load_first(from, count);
}

TFLITE_OPS_PORTABLE void store_some(float* to, Floats vector, int count) {
  count == kFloats ? store(to, vector) : store_first(to, vector, count);
}

// Calls `visit(first, lanes)` for each whole vector of `count` floats, and for what is left over.
template <class Visit>
TFLITE_OPS_PORTABLE void for_each_piece(int64_t count, Visit visit) {
  int64_t first = 0;
  for (; first + kFloats <= count; first += kFloats) visit(first, kFloats);
  if (first < count) visit(first, static_cast<int>(count - first) & (kFloats - 1));
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
