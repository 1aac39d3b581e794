// Indices as the lanes of a vector.
#pragma once

#include "kernels/simd.h"
#include "kernels/window/element.h"
#include "kernels/window/kernels.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <int Bytes>
using Signed = std::conditional_t<
    Bytes == 1, int8_t,
    std::conditional_t<Bytes == 2, int16_t, std::conditional_t<Bytes == 4, int32_t, int64_t>>>;

template <class T, class I>
using CodesFor = Vec<Signed<lane_bytes(sizeof(T), sizeof(I))>>;

// Lanes that lie past a pixel's channels may overflow, so index arithmetic wraps.
template <class Codes>
using Wrapping = Vec<std::make_unsigned_t<LaneOf<Codes>>>;

constexpr int32_t kInfinityBits = 0x7f800000;

// The vector form of `read_index`. Whatever is not an index becomes a code that no tap has.
template <class Codes, class I>
TFLITE_OPS_PORTABLE Codes load_codes(const I* indices) {
  if constexpr (std::is_floating_point_v<I>) {
    using Words = Vec<int32_t, kLanesOf<Codes>>;
    const Words bits = load<Words>(indices);
    const Words whole = convert<int32_t>(bit_cast<Vec<float, kLanesOf<Codes>>>(bits));
    // The conversion of NaN differs between processors, so the bits rule it out.
    const Words valid = ((bits >= kLeastNormalBits) & (bits < kInfinityBits)) | ((bits & 0x7fffffff) == 0);
    return convert<LaneOf<Codes>>(whole | ~valid);
  } else if constexpr (sizeof(I) > sizeof(LaneOf<Codes>)) {
    const auto* words = reinterpret_cast<const int32_t*>(indices);
    const Codes a = load<Codes>(words);
    const Codes b = load<Codes>(words + kLanesOf<Codes>);
    return regroup(alternate<0>(a, b) | (alternate<1>(a, b) != 0));
  } else {
    return load<Codes>(indices);
  }
}

// What a pool stores for its codes.
template <class I, class Codes>
TFLITE_OPS_PORTABLE auto indices_of(Codes codes, float bias) {
  if constexpr (std::is_floating_point_v<I>) {
    return convert<float>(convert<int32_t>(codes)) + bias;
  } else {
    return codes;
  }
}

// Two half vectors that lie `distance` elements apart, of `kTwinLanes` lanes in all.
template <class T>
TFLITE_OPS_PORTABLE Vec<T, kTwinLanes> load_twins(const T* from, ptrdiff_t distance) {
  using Twin = Vec<T, kTwinLanes / 2>;
  return __builtin_shufflevector(load<Twin>(from), load<Twin>(from + distance), 0, 1, 2, 3, 4, 5, 6, 7);
}

template <class T, class V>
TFLITE_OPS_PORTABLE void store_twins(T* to, ptrdiff_t distance, V twins) {
  store(to, __builtin_shufflevector(twins, twins, 0, 1, 2, 3));
  store(to + distance, __builtin_shufflevector(twins, twins, 4, 5, 6, 7));
}

// `b` unless `a` is greater. GCC would select by a comparison that it has at hand, and so wait for that.
template <class V>
TFLITE_OPS_PORTABLE V maximum(V a, V b) {
#if defined(__AVX512F__)
  if constexpr (std::is_same_v<V, Floats>) return _mm512_maskz_max_ps(0xffff, a, b);
#elif TFLITE_OPS_VECTOR_BYTES == 32
  if constexpr (std::is_same_v<V, Floats>) return _mm256_max_ps(a, b);
#elif defined(__x86_64__) && TFLITE_OPS_VECTOR_BYTES == 16
  if constexpr (std::is_same_v<V, Floats>) return _mm_max_ps(a, b);
#endif
  return a > b ? a : b;
}

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
