// Vectors of sums, counts and levels, and the arithmetic that the compilers' extensions lack. Each function
// ends with its portable form, which says what it means and serves where AVX-512 is emulated.
#pragma once

#include "kernels/i8/kernels.h"
#include "kernels/profile.h"

// These builds have the registers of the row before them.
namespace tflite_ops::avx512vnni {
using avx512::kProfile;
}
namespace tflite_ops::neondot {
using neon64::kProfile;
}

// GCC takes some intrinsics of AVX-512 to read an uninitialised value.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include "kernels/abreast.h"

// An x86 intrinsic at this build's width.
#if defined(__AVX512BW__)
#define TFLITE_OPS_X86(name) _mm512_##name
#elif defined(__x86_64__) && TFLITE_OPS_VECTOR_BYTES == 32
#define TFLITE_OPS_X86(name) _mm256_##name
#elif defined(__x86_64__) && TFLITE_OPS_VECTOR_BYTES == 16
#define TFLITE_OPS_X86(name) _mm_##name
#endif

namespace tflite_ops::TFLITE_OPS_ISA {

#ifdef __x86_64__
using Level = uint8_t;
#else
using Level = int8_t;
#endif

using Sums = Vec<int32_t>;
using Counts = Vec<int16_t>;
using Levels = Vec<Level>;
using Raw = Vec<long long>;  // What x86's intrinsics take.
constexpr int kLanes = kLanesOf<Sums>;

template <class T>
TFLITE_OPS_PORTABLE T read(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

// Holds a value's place in the order of instructions, which ARM's small cores keep to. It also stops the
// compilers from regrouping sums in ways that need more registers.
template <class V>
TFLITE_OPS_PORTABLE void hold([[maybe_unused]] V& value) {
#if defined(__aarch64__)
  asm volatile("" : "+w"(value));
#elif defined(__x86_64__) && TFLITE_OPS_VECTOR_BYTES < 64
  asm("" : "+x"(value));
#endif
}

// Takes several vectors through one instruction, so that none waits for the one before it.
template <class V, int Count, class Compute>
TFLITE_OPS_PORTABLE void pass(V (&results)[Count], Compute compute) {
  TFLITE_OPS_UNROLL
  for (int i = 0; i < Count; ++i) hold(results[i] = compute(i));
}

template <int First, class V, int... I>
TFLITE_OPS_PORTABLE auto lanes_from(V a, V b, std::integer_sequence<int, I...>) {
  return __builtin_shufflevector(a, b, (First + I)...);
}

template <class V>
TFLITE_OPS_PORTABLE auto join(V a, V b) {
  return lanes_from<0>(a, b, std::make_integer_sequence<int, 2 * kLanesOf<V>>{});
}

template <int Which, class V>
TFLITE_OPS_PORTABLE auto half(V vector) {
  constexpr int kHalf = kLanesOf<V> / 2;
  return lanes_from<Which * kHalf>(vector, vector, std::make_integer_sequence<int, kHalf>{});
}

template <class T, class V>
TFLITE_OPS_PORTABLE auto saturated(V vector) {
  constexpr int kBits = 8 * sizeof(T) - std::is_signed_v<T>;
  const V least = splat<V>(std::is_signed_v<T> ? -(1 << kBits) : 0);
  return convert<T>(lesser(greater(vector, least), splat<V>((1 << kBits) - 1)));
}

TFLITE_OPS_PORTABLE Counts clamp(Counts counts, Counts min, Counts max) {
#if defined(TFLITE_OPS_X86)
  return Counts(TFLITE_OPS_X86(min_epi16)(TFLITE_OPS_X86(max_epi16)(Raw(counts), Raw(min)), Raw(max)));
#elif defined(__ARM_NEON)
  return Counts(vminq_s16(vmaxq_s16(int16x8_t(counts), int16x8_t(min)), int16x8_t(max)));
#else
  return lesser(greater(counts, min), max);
#endif
}

// The lanes of both vectors in one, saturated.
TFLITE_OPS_PORTABLE Counts narrow(Sums a, Sums b) {
#if defined(TFLITE_OPS_X86)
  return regroup(Counts(TFLITE_OPS_X86(packs_epi32)(Raw(a), Raw(b))));
#elif defined(__ARM_NEON)
  return Counts(vcombine_s16(vqmovn_s32(int32x4_t(a)), vqmovn_s32(int32x4_t(b))));
#else
  return join(saturated<int16_t>(a), saturated<int16_t>(b));
#endif
}

TFLITE_OPS_PORTABLE Levels narrow(Counts a, Counts b) {
#if defined(TFLITE_OPS_X86)
  return regroup(Levels(TFLITE_OPS_X86(packus_epi16)(Raw(a), Raw(b))));
#elif defined(__ARM_NEON)
  return Levels(vcombine_s8(vqmovn_s16(int16x8_t(a)), vqmovn_s16(int16x8_t(b))));
#else
  return join(saturated<Level>(a), saturated<Level>(b));
#endif
}

TFLITE_OPS_PORTABLE Counts counts_of(Vec<Level, 2 * kLanes> levels, int16_t zero_point) {
#if defined(__AVX512BW__)
  return Counts(_mm512_cvtepu8_epi16(__m256i(levels))) - zero_point;
#elif TFLITE_OPS_VECTOR_BYTES == 32
  return Counts(_mm256_cvtepu8_epi16(__m128i(levels))) - zero_point;
#elif defined(__ARM_NEON)
  return Counts(vsubl_s8(int8x8_t(levels), vdup_n_s8(static_cast<int8_t>(zero_point))));
#else
  return convert<int16_t>(levels) - zero_point;
#endif
}

// Reads a level for each lane.
TFLITE_OPS_PORTABLE Sums load_widened(const uint8_t* from) {
#if defined(__AVX512BW__)
  return Sums(_mm512_cvtepu8_epi32(read<__m128i>(from)));
#elif TFLITE_OPS_VECTOR_BYTES == 32
  return Sums(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#elif defined(TFLITE_OPS_X86)
  return Sums(_mm_unpacklo_epi16(_mm_unpacklo_epi8(Raw(Sums{read<int32_t>(from)}), Raw{}), Raw{}));
#else
  return convert<int32_t>(load<Vec<Level, kLanes>>(from));
#endif
}

TFLITE_OPS_PORTABLE Counts add_saturating(Counts a, Counts b) {
#if defined(TFLITE_OPS_X86)
  return Counts(TFLITE_OPS_X86(adds_epi16)(Raw(a), Raw(b)));
#elif defined(__ARM_NEON)
  return Counts(vqaddq_s16(int16x8_t(a), int16x8_t(b)));
#else
  return saturated<int16_t>(convert<int32_t>(a) + convert<int32_t>(b));
#endif
}

// Times a factor with 15 fractional bits, rounded. No factor is -1.
TFLITE_OPS_PORTABLE Counts multiply_rounding(Counts a, Counts factors) {
#if defined(TFLITE_OPS_X86) && defined(__SSSE3__)
  return Counts(TFLITE_OPS_X86(mulhrs_epi16)(Raw(a), Raw(factors)));
#elif defined(TFLITE_OPS_X86)
  const Raw top_of_low_half = _mm_srli_epi16(_mm_mullo_epi16(Raw(a), Raw(factors)), 14);
  return (Counts(_mm_mulhi_epi16(Raw(a), Raw(factors))) << 1) + Counts(_mm_avg_epu16(top_of_low_half, Raw{}));
#elif defined(__ARM_NEON)
  return Counts(vqrdmulhq_s16(int16x8_t(a), int16x8_t(factors)));
#else
  return convert<int16_t>((convert<int32_t>(a) * convert<int32_t>(factors) + (1 << 14)) >> 15);
#endif
}

// Drops at least one bit.
TFLITE_OPS_PORTABLE Counts shift_rounding(Counts counts, int bits) {
#ifdef __ARM_NEON
  return Counts(vrshlq_s16(int16x8_t(counts), vdupq_n_s16(static_cast<int16_t>(-bits))));
#else
  return multiply_rounding(counts, splat<Counts>(1 << (15 - bits)));
#endif
}

// To the nearest integer, for values of the size of a count. Larger ones stay large.
TFLITE_OPS_PORTABLE Sums round_to_sums(Floats values) {
#if defined(TFLITE_OPS_X86)
  return Sums(TFLITE_OPS_X86(cvtps_epi32)(values));
#elif defined(__aarch64__)
  return Sums(vcvtnq_s32_f32(values));
#else
  // Adding this leaves the nearest integer in the last bits.
  constexpr float kMagic = 3 << 22, kLarge = INT16_MAX;
  const Floats bounded = lesser(greater(splat<Floats>(-kLarge), values), splat<Floats>(kLarge));
  return Sums(bounded + kMagic) - bit_cast<int32_t>(kMagic);
#endif
}

// A multiplier is below 1, so the product cannot overflow.
#ifdef __ARM_NEON
TFLITE_OPS_PORTABLE int32_t packed_multiplier(double multiplier) {
  return static_cast<int32_t>(lesser<double>(multiplier * 0x1p31 + 0.5, INT32_MAX));
}

TFLITE_OPS_PORTABLE Sums requantize(Sums sums, Sums multipliers) {
  return Sums(vqrdmulhq_s32(int32x4_t(sums), int32x4_t(multipliers)));
}
#else
TFLITE_OPS_PORTABLE int32_t packed_multiplier(double multiplier) {
  return bit_cast<int32_t>(static_cast<float>(lesser(multiplier, 1 - 0x1p-24)));
}

TFLITE_OPS_PORTABLE Sums requantize(Sums sums, Sums multipliers) {
  return round_to_sums(convert<float>(sums) * Floats(multipliers));
}
#endif

}  // namespace tflite_ops::TFLITE_OPS_ISA
