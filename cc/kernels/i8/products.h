// One step of a convolution, for each way of reading and each processor. Sums wrap around, and nothing
// saturates.
#pragma once

#include "kernels/i8/vectors.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Any level less any zero point.
constexpr int kAnyWeight = UINT8_MAX;

#ifdef __x86_64__

// Adds to each lane the products of its two halves.
TFLITE_OPS_PORTABLE Sums add_pair_products(Sums sums, Counts a, Counts b) {
  using Wrapping = Vec<uint32_t>;
#if defined(__AVX512VNNI__)
  return Sums(Wrapping(_mm512_dpwssd_epi32(Raw(sums), Raw(a), Raw(b))));
#elif defined(TFLITE_OPS_X86)
  return Sums(Wrapping(sums) + Wrapping(TFLITE_OPS_X86(madd_epi16)(Raw(a), Raw(b))));
#else
  return Sums(Wrapping(sums) +
              Wrapping((Sums(a) >> 16) * (Sums(b) >> 16) + (Sums(a) << 16 >> 16) * (Sums(b) << 16 >> 16)));
#endif
}

#endif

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

// In each of these, a vector of sums has `kParts` times `Weights` in a step, where `place` says that each
// lies. `inputs` gives what a step takes from one pixel, and `add` adds its products to that pixel's sums.

#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)

struct SharedProducts {
  using Weight = int8_t;
  using Weights = Sums;
  static constexpr int kLargestWeight = INT8_MAX, kSpareRegisters = 2, kParts = 1;
  static constexpr double kCost = 0.25;

  static constexpr int place(int lane, int input) { return lane * kSharedInputs + input; }

  TFLITE_OPS_INLINE static Sums inputs(const uint8_t* from) {
#ifdef __x86_64__
    return splat<Sums>(read<int32_t>(from));
#else
    // Only the first lane matters, which no intrinsic can say.
    typedef int32_t Word __attribute__((may_alias, aligned(1)));
    Sums first;
    asm volatile("ldr %s0, %1" : "=w"(first) : "m"(*reinterpret_cast<const Word*>(from)));
    return first;
#endif
  }

  template <int Vectors>
  TFLITE_OPS_INLINE static void add(Sums* sums, Sums inputs, const Weights* weights) {
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; ++v) {
#ifdef __x86_64__
      sums[v] = Sums(_mm512_dpbusd_epi32(Raw(sums[v]), Raw(inputs), Raw(weights[v])));
#else
      sums[v] = Sums(vdotq_laneq_s32(int32x4_t(sums[v]), int8x16_t(weights[v]), int8x16_t(inputs), 0));
#endif
      hold(sums[v]);
    }
  }
};

#elif defined(__x86_64__)

// The instruction that multiplies bytes saturates, so even and odd levels are widened apart.
struct SharedProducts {
  using Weight = int16_t;
  using Weights = Counts;
  struct Inputs {
    Counts even, odd;
  };
  static constexpr int kLargestWeight = kAnyWeight, kSpareRegisters = 4, kParts = 2;
  static constexpr double kCost = 0.75;

  static constexpr int place(int lane, int input) { return input % 2 * 2 * kLanes + 2 * lane + input / 2; }

  TFLITE_OPS_INLINE static Inputs inputs(const uint8_t* from) {
    const auto pairs = Vec<uint16_t>(splat<Sums>(read<int32_t>(from)));
    return {Counts(pairs & UINT8_MAX), Counts(pairs >> 8)};
  }

  template <int Vectors>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      sums[v] = add_pair_products(sums[v], inputs.even, weights[2 * v]);
      hold(sums[v]);
      sums[v] = add_pair_products(sums[v], inputs.odd, weights[2 * v + 1]);
      hold(sums[v]);
    }
  }
};

#else

// Two products fit 16 bits, as no weight is -128.
struct SharedProducts {
  using Weight = int8_t;
  using Weights = int8x16_t;
  static constexpr int kLargestWeight = INT8_MAX, kSpareRegisters = kRegisters / 4, kParts = 1;
  static constexpr double kCost = 0.75;

  static constexpr int place(int lane, int input) { return input / 2 * 2 * kLanes + 2 * lane + input % 2; }

  // The first two levels, repeated, and the last two.
  TFLITE_OPS_INLINE static auto inputs(const uint8_t* from) {
#ifdef __aarch64__
    return vld2q_dup_s16(reinterpret_cast<const int16_t*>(from));
#else
    return int16x4x2_t{vdup_n_s16(read<int16_t>(from)), vdup_n_s16(read<int16_t>(from + 2))};
#endif
  }

  template <int Vectors, class Inputs>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    int16x8_t products[Vectors];
    const auto for_each_vector = [&](auto* results, auto compute) TFLITE_OPS_INLINE {
      TFLITE_OPS_UNROLL
      for (int v = 0; v < Vectors; ++v) hold(results[v] = compute(v));
    };
#ifdef __aarch64__
    const int8x8_t first = vget_low_s8(int8x16_t(inputs.val[0]));
    const auto add_last = [&](int v) TFLITE_OPS_INLINE {
      return vmlal_high_s8(products[v], int8x16_t(inputs.val[1]), weights[v]);
    };
#else
    const auto first = int8x8_t(inputs.val[0]);
    const auto add_last = [&](int v) TFLITE_OPS_INLINE {
      return vmlal_s8(products[v], int8x8_t(inputs.val[1]), vget_high_s8(weights[v]));
    };
#endif
    for_each_vector(products,
                    [&](int v) TFLITE_OPS_INLINE { return vmull_s8(first, vget_low_s8(weights[v])); });
    for_each_vector(products, add_last);
    for_each_vector(
        sums, [&](int v) TFLITE_OPS_INLINE { return Sums(vpadalq_s16(int32x4_t(sums[v]), products[v])); });
  }
};

#endif

struct OwnProducts {
  using Weight = int16_t;
  static constexpr int kLargestWeight = kAnyWeight, kSpareRegisters = 2, kParts = 1;
  static constexpr double kCost = 1;

  // Each vector has other inputs, so `add` reads them.
  TFLITE_OPS_INLINE static const uint8_t* inputs(const uint8_t* from) { return from; }

#ifdef __x86_64__
  using Weights = Counts;

  static constexpr int place(int lane, int) { return 2 * lane; }

  template <int Vectors>
  TFLITE_OPS_INLINE static void add(Sums* sums, const uint8_t* inputs, const Weights* weights) {
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; ++v)
      sums[v] = add_pair_products(sums[v], Counts(load_widened(inputs + v * kLanes)), weights[v]);
  }
#else
  using Weights = int16x4_t;

  static constexpr int place(int lane, int) { return lane; }

  template <int Vectors>
  TFLITE_OPS_INLINE static void add(Sums* sums, const uint8_t* inputs, const Weights* weights) {
    int16x8_t widened[Vectors / 2];
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; v += 2) widened[v / 2] = vmovl_s8(read<int8x8_t>(inputs + v * kLanes));
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; v += 2) {
      const int16x8_t both = vcombine_s16(weights[v], weights[v + 1]);
      sums[v] = Sums(vmlal_s16(int32x4_t(sums[v]), vget_low_s16(widened[v / 2]), vget_low_s16(both)));
#ifdef __aarch64__
      sums[v + 1] = Sums(vmlal_high_s16(int32x4_t(sums[v + 1]), widened[v / 2], both));
#else
      sums[v + 1] =
          Sums(vmlal_s16(int32x4_t(sums[v + 1]), vget_high_s16(widened[v / 2]), vget_high_s16(both)));
#endif
    }
  }
#endif
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
