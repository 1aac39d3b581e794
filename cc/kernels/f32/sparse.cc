// Convolution over an unpooled row that is kept as a list of its values, so no zero is ever multiplied.
#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The sums of all outputs that an input pixel reaches slide along the row in registers. A value is then read
// once for all of its products, each of which needs a load for its own weight.
template <int Taps, int Vectors>
void accumulate(const SparseRun& given) {
  const SparseRun run = given;
  constexpr int kSums = Taps * Vectors;
  Floats sums[kSums];
  TFLITE_OPS_UNROLL
  for (Floats& sum : sums) sum = Floats{};
  for (int64_t x = 1 - Taps; x < run.output_width; ++x) {
    if (const int64_t last = x + Taps - 1 - run.pad; last >= 0 && last < run.input_width) {
      const SparseEntry* end = run.entries + run.starts[last + 1];
      for (const SparseEntry* entry = run.entries + run.starts[last]; entry != end; ++entry) {
        const Floats value = broadcast<1>(&entry->value);
        const float* weights = pinned(run.weights + entry->weights);
        TFLITE_OPS_UNROLL
        for (int i = 0; i < kSums; ++i)
          sums[i] = multiply_add(value, load<Floats>(weights + i * kFloats), sums[i]);
      }
    }
    if (x >= 0) {
      float* finished = run.sums + x * Vectors * kFloats;
      TFLITE_OPS_UNROLL
      for (int v = 0; v < Vectors; ++v)
        store(finished + v * kFloats, load<Floats>(finished + v * kFloats) + sums[v]);
    }
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = i + Vectors < kSums ? sums[i + Vectors] : Floats{};
  }
}

constexpr int kMostVectors = 8;

// Two registers stay free, for a value and a weight.
template <int Taps, int Vectors = lesser((kRegisters - 2) / Taps, kMostVectors)>
SparseTile widest_tile(int64_t vectors) {
  if constexpr (Vectors > 1) {
    if (vectors < Vectors) return widest_tile<Taps, Vectors - 1>(vectors);
  }
  return {Vectors, accumulate<Taps, Vectors>};
}

}  // namespace

SparseTile sparse(int64_t taps, int64_t vectors) {
  return taps == 3 ? widest_tile<3>(vectors) : taps == 5 ? widest_tile<5>(vectors) : widest_tile<7>(vectors);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
