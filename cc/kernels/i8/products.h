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

// Each of these has the type of one vector's weights, where `place` says that each weight lies; what a step
// reads for one pixel and vector; and `add`.

#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)

struct SharedProducts {
  using Weight = int8_t;
  using Weights = Sums;
  static constexpr int kLargestWeight = INT8_MAX, kSpareRegisters = 1;

  static constexpr int place(int lane, int input) { return lane * kSharedInputs + input; }

#ifdef __x86_64__
  TFLITE_OPS_INLINE static Sums inputs(const uint8_t* from, int) { return splat<Sums>(read<int32_t>(from)); }

  TFLITE_OPS_INLINE static Sums add(Sums sums, Sums inputs, Weights weights) {
    return Sums(_mm512_dpbusd_epi32(Raw(sums), Raw(inputs), Raw(weights)));
  }
#else
  TFLITE_OPS_INLINE static int8x8_t inputs(const uint8_t* from, int) {
    return int8x8_t(vdup_n_s32(read<int32_t>(from)));
  }

  TFLITE_OPS_INLINE static Sums add(Sums sums, int8x8_t inputs, Weights weights) {
    return Sums(vdotq_lane_s32(int32x4_t(sums), int8x16_t(weights), inputs, 0));
  }
#endif
};

#elif defined(__x86_64__)

// The instruction that multiplies bytes saturates, so even and odd levels are widened apart.
struct SharedProducts {
  using Weight = int16_t;
  struct Weights {
    Counts even, odd;
  };
  static constexpr int kLargestWeight = kAnyWeight, kSpareRegisters = 4;

  static constexpr int place(int lane, int input) { return input % 2 * 2 * kLanes + 2 * lane + input / 2; }

  TFLITE_OPS_INLINE static Weights inputs(const uint8_t* from, int) {
    const auto pairs = Vec<uint16_t>(splat<Sums>(read<int32_t>(from)));
    return {Counts(pairs & UINT8_MAX), Counts(pairs >> 8)};
  }

  TFLITE_OPS_INLINE static Sums add(Sums sums, Weights inputs, Weights weights) {
    return add_pair_products(add_pair_products(sums, inputs.even, weights.even), inputs.odd, weights.odd);
  }
};

#else

// Two products fit 16 bits, as no weight is -128.
struct SharedProducts {
  using Weight = int8_t;
  using Weights = Sums;
  static constexpr int kLargestWeight = INT8_MAX, kSpareRegisters = 4;

  static constexpr int place(int lane, int input) { return input / 2 * 2 * kLanes + 2 * lane + input % 2; }

  TFLITE_OPS_INLINE static int16x8x2_t inputs(const uint8_t* from, int) {
    return {vdupq_n_s16(read<int16_t>(from)), vdupq_n_s16(read<int16_t>(from + 2))};
  }

  TFLITE_OPS_INLINE static Sums add(Sums sums, int16x8x2_t inputs, Weights weights) {
    const int16x8_t first = vmull_s8(vget_low_s8(int8x16_t(inputs.val[0])), vget_low_s8(int8x16_t(weights)));
    const int16x8_t both =
        vmlal_s8(first, vget_high_s8(int8x16_t(inputs.val[1])), vget_high_s8(int8x16_t(weights)));
    return Sums(vpadalq_s16(int32x4_t(sums), both));
  }
};

#endif

struct OwnProducts {
  static constexpr int kLargestWeight = kAnyWeight, kSpareRegisters = 2;
  using Weight = int16_t;

#ifdef __x86_64__
  using Weights = Counts;

  static constexpr int place(int lane, int) { return 2 * lane; }

  TFLITE_OPS_INLINE static Sums inputs(const uint8_t* from, int vector) {
    return load_widened(from + vector * kLanes);
  }

  TFLITE_OPS_INLINE static Sums add(Sums sums, Sums inputs, Weights weights) {
    return add_pair_products(sums, Counts(inputs), weights);
  }
#else
  using Weights = int16x4_t;

  static constexpr int place(int lane, int) { return lane; }

  // Two vectors share a load.
  TFLITE_OPS_INLINE static int16x4_t inputs(const uint8_t* from, int vector) {
    const int16x8_t both = vmovl_s8(read<int8x8_t>(from + vector / 2 * 2 * kLanes));
    return vector % 2 ? vget_high_s16(both) : vget_low_s16(both);
  }

  TFLITE_OPS_INLINE static Sums add(Sums sums, int16x4_t inputs, Weights weights) {
    return Sums(vmlal_s16(int32x4_t(sums), inputs, weights));
  }
#endif
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
