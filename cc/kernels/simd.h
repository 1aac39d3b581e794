// Native-width vectors on the compilers' vector extensions, and the few intrinsics that those lack.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "base/portable.h"

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#define TFLITE_OPS_UNROLL _Pragma("GCC unroll 32")

namespace tflite_ops::TFLITE_OPS_ISA {

constexpr int kVectorBytes = TFLITE_OPS_VECTOR_BYTES;
#ifdef __aarch64__
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = kVectorBytes == 64 ? 32 : 16;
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

// Converts each lane. GCC vectorises a narrowing only by halves.
template <class T, class V>
TFLITE_OPS_PORTABLE Vec<T, kLanesOf<V>> convert(V vector) {
  if constexpr (sizeof(LaneOf<V>) == 8 && sizeof(T) < 4) {
    return convert<T>(convert<int32_t>(vector));
  } else if constexpr (sizeof(LaneOf<V>) == 4 && sizeof(T) == 1) {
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

// Keeps a pointer in a register as it is. GCC would rather derive each address anew, at twice the instructions.
template <class T>
TFLITE_OPS_PORTABLE T* pinned(T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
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

// Every second lane, from lane `A` of the first vector and lane `B` of the second.
template <int A, int B = A>
struct Alternate {
  static constexpr int source(int i, int n) { return 2 * i + (i < n / 2 ? A : B); }
};

// The lower (0) or upper (1) halves of two vectors, interleaved.
template <int Part>
struct Interleave {
  static constexpr int source(int i, int n) { return i % 2 * n + Part * n / 2 + i / 2; }
};

// Reads elements 0, Step, 2 * Step and so on, and nothing past the last of them.
template <class V, int Step, class T>
TFLITE_OPS_PORTABLE V load_every(const T* from) {
  if constexpr (Step == 1) {
    return load<V>(from);
  } else {
    return shuffle<Alternate<0, 1>>(load<V>(from), load<V>(from + kLanesOf<V> - 1));
  }
}

// Like Alternate, but within each group of four lanes, which is cheaper; Regroup restores the order.
template <int First>
struct AlternateInFours {
  static constexpr int source(int i, int n) { return i % 4 / 2 * n + i / 4 * 4 + i % 2 * 2 + First; }
};
struct Regroup {
  static constexpr int source(int i, int n) { return i < n / 2 ? 2 * i : 2 * i - n + 1; }
};

// The sums of neighbouring lanes of `a`, followed by those of `b`.
TFLITE_OPS_PORTABLE Floats add_pairs(Floats a, Floats b) {
  const auto sums =
      bit_cast<Vec<double>>(shuffle<AlternateInFours<0>>(a, b) + shuffle<AlternateInFours<1>>(a, b));
  return bit_cast<Floats>(shuffle<Regroup>(sums, sums));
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

// Writes the first `count` lanes. AVX2's masked store is too slow on AMD processors to be of use.
TFLITE_OPS_PORTABLE void store_first(float* to, Floats vector, int count) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1u << count) - 1), vector);
#else
  if (count == kFloats) return store(to, vector);
  float lanes[kFloats];
  store(lanes, vector);
  const float* from = lanes;
  TFLITE_OPS_UNROLL
  for (int piece = kFloats / 2; piece > 0; piece /= 2) {
    if (count & piece) __builtin_memcpy(to, from, piece * sizeof(float)), to += piece, from += piece;
  }
#endif
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
