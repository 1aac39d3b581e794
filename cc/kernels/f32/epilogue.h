// What happens to a convolution's sums, in registers, on their way to memory.
#pragma once

#include "kernels/f32/kernels.h"
#include "kernels/f32/pipeline.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// Calls `visit(vector, its address)`, where each `PerPixel` vectors start `stride` after the last ones.
template <int PerPixel, int Count, class T, class Visit>
TFLITE_OPS_PORTABLE void for_each_at(Floats (&vectors)[Count], T* first, int64_t stride, Visit visit) {
  TFLITE_OPS_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (i > 0 && i % PerPixel == 0) first = pinned(first + stride);
    visit(vectors[i], first + i % PerPixel * kFloats);
  }
}

// Replaces each sum by `combine(sum, its channels' factors)`.
template <int PerPixel, int Count, class Combine>
TFLITE_OPS_PORTABLE void by_channel(Floats (&sums)[Count], const float* factors, Combine combine) {
  TFLITE_OPS_UNROLL
  for (int v = 0; v < PerPixel; ++v) {
    const Floats factor = load<Floats>(factors + v * kFloats);
    TFLITE_OPS_UNROLL
    for (int i = v; i < Count; i += PerPixel) sums[i] = combine(sums[i], factor);
  }
}

template <int Count>
TFLITE_OPS_PORTABLE void hard_swish(Floats (&sums)[Count], float least, float most) {
  const Floats min = splat<Floats>(least);
  const Floats max = splat<Floats>(most);
  const Floats slope = in_order(splat<Floats>(1.0f / 6));
  const Floats half = in_order(splat<Floats>(0.5f));
  in_stages<Count>(
      [&](int i, Floats& gate) TFLITE_OPS_INLINE {
        gate = half;
        accumulate(gate, sums[i], slope);
      },
      [&](int, Floats& gate) TFLITE_OPS_INLINE { gate = in_order(at_least(gate, min)); },
      [&](int, Floats& gate) TFLITE_OPS_INLINE { gate = in_order(at_most(gate, max)); },
      [&](int i, Floats& gate) TFLITE_OPS_INLINE { multiply_in_place(sums[i], gate); });
}

template <int Count>
TFLITE_OPS_PORTABLE void clamp(Floats (&sums)[Count], float least, float most) {
  const Floats min = splat<Floats>(least);
  const Floats max = splat<Floats>(most);
  TFLITE_OPS_UNROLL
  for (Floats& sum : sums) sum = at_least(sum, min);
  if (most == __builtin_inff()) return;
  TFLITE_OPS_UNROLL
  for (Floats& sum : sums) sum = at_most(sum, max);
}

template <int PerPixel, int Count>
TFLITE_OPS_PORTABLE void prelu(Floats (&sums)[Count], const float* slopes) {
  if constexpr (kAbreast == 1) {
    by_channel<PerPixel>(sums, slopes, [](Floats sum, Floats slope) TFLITE_OPS_INLINE {
      replace_if_negative(sum, sum * slope);
      return sum;
    });
  } else {
    const auto slope = [&](int i) TFLITE_OPS_INLINE { return load<Floats>(slopes + i % PerPixel * kFloats); };
    in_stages<Count>(
        [&](int i, Floats& product) TFLITE_OPS_INLINE { product = in_order(sums[i] * slope(i)); },
        [&](int i, Floats& product) TFLITE_OPS_INLINE { replace_if_negative(sums[i], product); });
  }
}

// `Count` vectors, of which each `PerPixel` start again at `channel`. How the residual is read is the
// caller's.
template <int PerPixel, int Count, class AddResidual>
TFLITE_OPS_PORTABLE void apply(const Epilogue& epilogue, Floats (&sums)[Count], int64_t channel,
                               AddResidual add_residual) {
  for (const PointwiseOp* op = epilogue.ops; op != epilogue.ops_end; ++op) {
    switch (op->kind) {
      case PointwiseKind::kAddResidual:
        add_residual();
        break;
      case PointwiseKind::kClamp:
        clamp(sums, op->min, op->max);
        break;
      case PointwiseKind::kPrelu:
        prelu<PerPixel>(sums, op->factors + channel);
        break;
      case PointwiseKind::kScale:
        by_channel<PerPixel>(sums, op->factors + channel,
                             [](Floats sum, Floats factor) TFLITE_OPS_INLINE { return sum * factor; });
        break;
      case PointwiseKind::kShift:
        by_channel<PerPixel>(sums, op->factors + channel,
                             [](Floats sum, Floats term) TFLITE_OPS_INLINE { return sum + term; });
        break;
      case PointwiseKind::kHardSwish:
        hard_swish(sums, op->min, op->max);
        break;
    }
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
