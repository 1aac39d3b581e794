// What the frame kernels of one instruction set share.
#pragma once

#include "kernels/frame/frame_kernels.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

using Integers = Vec<int32_t>;
using Words = Vec<uint32_t>;

// Rows are read in blocks of this many vectors of floats.
constexpr int kParts = 4;
constexpr int kBlock = kParts * kFloats;

BandKernel turn_bytes;
BandKernel turn_floats;
BandKernel* mixer_for(Type type);
void write_rows(const RowWrite& write);
LevelKernels levels_for(Type type);
void mix_bytes(const ByteMix& mix);
void store_row(const RowStore& row);
Scored make_labels(const ScoreRun& run);
Scored make_alpha(const ScoreRun& run);

// Floats near this one are spaced 1 apart, so adding it rounds anything below 2^22 to a whole number.
constexpr float kRounder = 0x1.8p23f;

TFLITE_OPS_PORTABLE Integers nearest_integers(Floats values) {
  return bit_cast<Integers>(values + kRounder) - bit_cast<int32_t>(kRounder);
}

// `b` if either is NaN.
template <class V>
TFLITE_OPS_PORTABLE V higher(V a, V b) {
#ifdef __AVX512F__
  // GCC would make a comparison and a blend of it. The form with a mask reads no uninitialised value.
  if constexpr (std::is_same_v<V, Floats>) return _mm512_maskz_max_ps(0xffff, a, b);
#endif
  return a > b ? a : b;
}

// NaN becomes `min`.
TFLITE_OPS_PORTABLE Floats clamped(Floats values, float min, float max) {
  const Floats raised = higher(values, splat<Floats>(min));
  return raised < max ? raised : splat<Floats>(max);
}

TFLITE_OPS_PORTABLE const float* column_at(const Columns& columns, int64_t pixel) {
  return columns.data + (pixel - columns.pixels.begin) * columns.pixel_step;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
