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

// As many sums as the registers hold beside the weights and two inputs, in an even number of pixels.
TFLITE_OPS_PORTABLE constexpr int pixels_that_fit(int vectors) {
  return lesser((kRegisters - vectors - 2) / vectors / 2 * 2, vectors == 1 ? kProfile.most_pixels : 8);
}

// The inputs of one step: the first pixel's, and the way to the next.
struct Inputs {
  const uint8_t* first;
  ptrdiff_t stride;

  // There are too few registers for the distances to all pixels of a wide tile.
  TFLITE_OPS_INLINE const uint8_t* of(int pixel) const {
    constexpr int kNear = 8;
    return (pixel < kNear ? first : pinned(first + kNear * stride)) + pixel % kNear * stride;
  }
};

// In each of these, a vector of sums has `kParts` times `Weights` in a step, and `place` says where in them
// each weight lies. `add` adds a step's products to a tile's sums, which go pixel after pixel. `kPixels` is
// the widest tile's.

#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)

struct SharedProducts {
  using Weight = int8_t;
  using Weights = Sums;
  static constexpr int kLargestWeight = INT8_MAX, kParts = 1;
  template <int Vectors>
  static constexpr int kPixels = pixels_that_fit(Vectors);
  static constexpr double kCost = 0.25;

  static constexpr int place(int lane, int input) { return lane * kSharedInputs + input; }

  template <int Vectors, int Pixels>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    // Each pixel is read a turn before its use.
    Sums next = read_levels(inputs.of(0));
    TFLITE_OPS_UNROLL
    for (int pixel = 0; pixel < Pixels; ++pixel, sums += Vectors) {
      const Sums levels = next;
      if (pixel + 1 < Pixels) next = read_levels(inputs.of(pixel + 1));
      TFLITE_OPS_UNROLL
      for (int v = 0; v < Vectors; ++v) hold(sums[v] = add_dots(sums[v], levels, weights[v]));
    }
  }

#ifdef __x86_64__
  TFLITE_OPS_INLINE static Sums read_levels(const uint8_t* from) { return splat<Sums>(read<int32_t>(from)); }

  TFLITE_OPS_INLINE static Sums add_dots(Sums sums, Sums levels, Weights weights) {
    return Sums(_mm512_dpbusd_epi32(Raw(sums), Raw(levels), Raw(weights)));
  }
#else
  // Only the first lane matters, which no intrinsic can say.
  TFLITE_OPS_INLINE static Sums read_levels(const uint8_t* from) {
    typedef int32_t Word __attribute__((may_alias, aligned(1)));
    Sums first;
    asm volatile("ldr %s0, %1" : "=w"(first) : "m"(*reinterpret_cast<const Word*>(from)));
    return first;
  }

  TFLITE_OPS_INLINE static Sums add_dots(Sums sums, Sums levels, Weights weights) {
    return Sums(vdotq_laneq_s32(int32x4_t(sums), int8x16_t(weights), int8x16_t(levels), 0));
  }
#endif
};

#elif defined(__x86_64__)

// The instruction that multiplies bytes saturates, so even and odd levels are widened apart.
struct SharedProducts {
  using Weight = int16_t;
  using Weights = Counts;
  static constexpr int kLargestWeight = kAnyWeight, kParts = 2;
  template <int Vectors>
  static constexpr int kPixels = 8 / Vectors;
  static constexpr double kCost = 0.75;

  static constexpr int place(int lane, int input) { return input % 2 * 2 * kLanes + 2 * lane + input / 2; }

  template <int Vectors, int Pixels>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Vectors * Pixels; ++i) {
      const auto pairs = Vec<uint16_t>(splat<Sums>(read<int32_t>(inputs.of(i / Vectors))));
      hold(sums[i] = add_pair_products(sums[i], Counts(pairs & UINT8_MAX), weights[i % Vectors * kParts]));
      hold(sums[i] = add_pair_products(sums[i], Counts(pairs >> 8), weights[i % Vectors * kParts + 1]));
    }
  }
};

#else

// Two products fit 16 bits, as no weight is -128.
struct SharedProducts {
  using Weight = int8_t;
  using Weights = int8x16_t;
  static constexpr int kLargestWeight = INT8_MAX, kParts = 1;
  template <int Vectors>
  static constexpr int kPixels = 4;
  static constexpr double kCost = 0.75;

  static constexpr int place(int lane, int input) { return input / 2 * 2 * kLanes + 2 * lane + input % 2; }

  // Takes some sums at a time through three passes, so that no instruction waits for the one before it.
  template <int Vectors, int Pixels>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    constexpr int kAtOnce = lesser(kRegisters / 4 / Vectors, Pixels);
    int8x16_t first[kAtOnce], last[kAtOnce];
    int16x8_t products[kAtOnce * Vectors];
    const auto read_pairs = [&](int8x16_t* pairs, int pixel, int offset) TFLITE_OPS_INLINE {
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kAtOnce; ++i) pairs[i] = repeated_pair(inputs.of(pixel + i) + offset);
    };
    const auto pass = [&](auto* results, auto compute) TFLITE_OPS_INLINE {
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kAtOnce * Vectors; ++i)
        hold(results[i] = compute(i, i / Vectors, weights[i % Vectors]));
    };
    read_pairs(first, 0, 0);
    TFLITE_OPS_UNROLL
    for (int pixel = 0; pixel < Pixels; pixel += kAtOnce, sums += kAtOnce * Vectors) {
      read_pairs(last, pixel, 2);
      pass(products, [&](int, int own, Weights weight) TFLITE_OPS_INLINE {
        return vmull_s8(vget_low_s8(first[own]), vget_low_s8(weight));
      });
      if (pixel + kAtOnce < Pixels) read_pairs(first, pixel + kAtOnce, 0);
      pass(products, [&](int i, int own, Weights weight)
                         TFLITE_OPS_INLINE { return add_high_products(products[i], last[own], weight); });
      pass(sums, [&](int i, int, Weights)
                     TFLITE_OPS_INLINE { return Sums(vpadalq_s16(int32x4_t(sums[i]), products[i])); });
    }
  }

#ifdef __aarch64__
  // GCC would take the way through a general register.
  TFLITE_OPS_INLINE static int8x16_t repeated_pair(const uint8_t* from) {
    int8x16_t pairs;
    asm volatile("ld1r {%0.8h}, %1" : "=w"(pairs) : "Q"(*reinterpret_cast<const uint8_t (*)[2]>(from)));
    return pairs;
  }

  TFLITE_OPS_INLINE static int16x8_t add_high_products(int16x8_t sums, int8x16_t a, int8x16_t b) {
    return vmlal_high_s8(sums, a, b);
  }
#else
  TFLITE_OPS_INLINE static int8x16_t repeated_pair(const uint8_t* from) {
    return int8x16_t(vdupq_n_s16(read<int16_t>(from)));
  }

  TFLITE_OPS_INLINE static int16x8_t add_high_products(int16x8_t sums, int8x16_t a, int8x16_t b) {
    return vmlal_s8(sums, vget_high_s8(a), vget_high_s8(b));
  }
#endif
};

#endif

struct OwnProducts {
  using Weight = int16_t;
  static constexpr int kLargestWeight = kAnyWeight, kParts = 1;
  template <int Vectors>
  static constexpr int kPixels = pixels_that_fit(Vectors);
  static constexpr double kCost = 1;

#ifdef __x86_64__
  using Weights = Counts;

  static constexpr int place(int lane, int) { return 2 * lane; }

  template <int Vectors, int Pixels>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Vectors * Pixels; ++i) {
      const Sums levels = load_widened(inputs.of(i / Vectors) + i % Vectors * kLanes);
      sums[i] = add_pair_products(sums[i], Counts(levels), weights[i % Vectors]);
    }
  }
#else
  using Weights = int16x4_t;

  static constexpr int place(int lane, int) { return lane; }

  // Two vectors share their levels' register, which is read two turns before its use and widened one.
  template <int Vectors, int Pixels>
  TFLITE_OPS_INLINE static void add(Sums* sums, Inputs inputs, const Weights* weights) {
    constexpr int kPairs = Vectors * Pixels / 2;
    int8x8_t levels[kPairs];
    int16x8_t widened[kPairs];
    TFLITE_OPS_UNROLL
    for (int i = -2; i < kPairs; ++i) {
      const int next = 2 * (i + 2);
      if (i + 2 < kPairs)
        hold(levels[i + 2] = read<int8x8_t>(inputs.of(next / Vectors) + next % Vectors * kLanes));
      if (i + 1 >= 0 && i + 1 < kPairs) hold(widened[i + 1] = vmovl_s8(levels[i + 1]));
      if (i >= 0) add_pair(sums + 2 * i, widened[i], weights + 2 * i % Vectors);
    }
  }

  TFLITE_OPS_INLINE static void add_pair(Sums* sums, int16x8_t levels, const Weights* weights) {
    const int16x8_t both = vcombine_s16(weights[0], weights[1]);
    hold(sums[0] = Sums(vmlal_s16(int32x4_t(sums[0]), vget_low_s16(levels), vget_low_s16(both))));
#ifdef __aarch64__
    hold(sums[1] = Sums(vmlal_high_s16(int32x4_t(sums[1]), levels, both)));
#else
    sums[1] = Sums(vmlal_s16(int32x4_t(sums[1]), vget_high_s16(levels), vget_high_s16(both)));
#endif
  }
#endif
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
