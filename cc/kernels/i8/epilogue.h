// The layers after a convolution, on a tile's counts while those are in registers. Each rounds and clamps as
// it would alone, so fusing changes no result.
#pragma once

#include "kernels/i8/vectors.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A tile's sums go pixel after pixel. Each vector of counts has two vectors of them.
template <int Vectors, int Pixels>
class TileEpilogue {
 public:
  static constexpr int kSums = Vectors * Pixels;

  TFLITE_OPS_INLINE explicit TileEpilogue(const Sums (&requantized)[kSums]) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kCounts; ++i) counts_[i] = narrow(requantized[2 * i], requantized[second_of(i)]);
  }

  TFLITE_OPS_INLINE void finish(const I8ConvRun& run, int64_t pixel) {
    const CountEpilogue& epilogue = *run.epilogue;
    for (const CountOp* op = epilogue.ops; op != epilogue.ops_end; ++op) {
      clamp_all(op->input);
      if (op->kind == CountOp::Kind::kScale) {
        scale(*op, run.channel);
      } else {
        add(*op, run, pixel);
      }
    }
    if (epilogue.clamps) clamp_all(epilogue.output);
    write(run.output + pixel * run.stride, run.stride, splat<Counts>(epilogue.zero_point));
  }

 private:
  static constexpr int kCounts = (kSums + 1) / 2;

  static constexpr int second_of(int i) { return lesser(2 * i + 1, kSums - 1); }

  // Where the values of vector `i` of the sums lie, from those of the first.
  TFLITE_OPS_INLINE static int64_t offset_of(int i, int64_t stride) {
    return i / Vectors * stride + i % Vectors * kLanes;
  }

  // The values that go with vector `i` of the counts.
  template <class Lane, class T>
  TFLITE_OPS_INLINE static Vec<Lane, 2 * kLanes> gather(const T* from, int64_t stride, int i) {
    if constexpr (Vectors % 2 == 0) {
      return load<Vec<Lane, 2 * kLanes>>(from + offset_of(2 * i, stride));
    } else {
      return join(load<Vec<Lane, kLanes>>(from + offset_of(2 * i, stride)),
                  load<Vec<Lane, kLanes>>(from + offset_of(second_of(i), stride)));
    }
  }

  TFLITE_OPS_INLINE void clamp_all(CountRange range) {
    const Counts min = splat<Counts>(range.min);
    const Counts max = splat<Counts>(range.max);
    TFLITE_OPS_UNROLL
    for (Counts& counts : counts_) counts = clamp(counts, min, max);
  }

  TFLITE_OPS_INLINE void scale(const CountOp& op, int64_t channel) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kCounts; ++i) {
      const Counts above = gather<int16_t>(op.factors + channel, 0, i);
      const Counts below = gather<int16_t>(op.factors_below_zero + channel, 0, i);
      counts_[i] = multiply_rounding(counts_[i] << op.shift, counts_[i] < 0 ? below : above);
    }
  }

  TFLITE_OPS_INLINE void add(const CountOp& op, const I8ConvRun& run, int64_t pixel) {
    const Counts factor = splat<Counts>(op.factor);
    pass(counts_, [&](int i) TFLITE_OPS_INLINE { return counts_[i] << CountOp::kMostShift; });
    pass(counts_, [&](int i) TFLITE_OPS_INLINE { return multiply_rounding(counts_[i], factor); });
    if (op.kind == CountOp::Kind::kShift) {
      pass(counts_, [&](int i) TFLITE_OPS_INLINE {
        return add_saturating(counts_[i], gather<int16_t>(op.terms + run.channel, 0, i));
      });
    } else {
      add_residual(op, run.residual + pixel * run.stride, run.stride);
    }
    pass(counts_, [&](int i) TFLITE_OPS_INLINE { return shift_rounding(counts_[i], op.shift); });
  }

  TFLITE_OPS_INLINE void add_residual(const CountOp& op, const uint8_t* residual, int64_t stride) {
    const Counts factor = splat<Counts>(op.residual_factor);
    in_stages<kCounts, Counts>(
        [&](int i, Counts& term) TFLITE_OPS_INLINE {
          hold(term = counts_of(gather<Level>(residual, stride, i), op.residual_zero_point));
        },
        [&](int, Counts& term) TFLITE_OPS_INLINE { hold(term <<= CountOp::kMostShift); },
        [&](int, Counts& term) TFLITE_OPS_INLINE { hold(term = multiply_rounding(term, factor)); },
        [&](int i, Counts& term) TFLITE_OPS_INLINE { counts_[i] = add_saturating(counts_[i], term); });
  }

  // Stores the levels of some vectors of the sums from vector `First` on, in the fewest pieces.
  template <int First, class V>
  TFLITE_OPS_INLINE static void scatter(V levels, uint8_t* output, int64_t stride) {
    constexpr int kVectors = kLanesOf<V> / kLanes;
    if constexpr (First >= kSums) {
      return;
    } else if constexpr (First % Vectors + kVectors <= Vectors) {
      __builtin_memcpy(output + offset_of(First, stride), &levels, sizeof levels);
    } else {
      scatter<First>(half<0>(levels), output, stride);
      scatter<First + kVectors / 2>(half<1>(levels), output, stride);
    }
  }

  template <int First = 0>
  TFLITE_OPS_INLINE void write(uint8_t* output, int64_t stride, Counts zero_point) const {
    if constexpr (First < kCounts) {
      const Counts low = add_saturating(counts_[First], zero_point);
      const Counts high = add_saturating(counts_[lesser(First + 1, kCounts - 1)], zero_point);
      scatter<2 * First>(narrow(low, high), output, stride);
      write<First + 2>(output, stride, zero_point);
    }
  }

  Counts counts_[kCounts];
};

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
