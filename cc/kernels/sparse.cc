// Convolution over an unpooled row that is kept as a list of its values, so no zero is ever multiplied.
#include "kernels/isa.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <int Vectors>
TFLITE_OPS_PORTABLE void add_entry(Floats (&sums)[Vectors], const SparseEntry& entry, const float* weights,
                                   ptrdiff_t origin) {
  const Floats value = broadcast<1>(&entry.value);
  const float* row = pinned(weights + (entry.weights - origin));
  TFLITE_OPS_UNROLL
  for (int v = 0; v < Vectors; ++v) sums[v] = multiply_add(value, load<Floats>(row + v * kFloats), sums[v]);
}

template <int Vectors>
void accumulate(const SparseRun run) {
  if constexpr (Vectors > 1) {
    if (run.vectors < Vectors) return accumulate<Vectors - 1>(run);
  }
  // A few sums would each wait for their last addition, so two sets take the entries in turn.
  constexpr bool kTwoSets = Vectors <= 5;
  float* sums = run.sums;
  for (int64_t x = -run.pad; x < run.output_width - run.pad; ++x, sums += Vectors * kFloats) {
    const auto start = [&](int64_t at) {
      return run.entries + run.starts[lesser(greater<int64_t>(at, 0), run.input_width)];
    };
    const SparseEntry *entry = start(x), *end = start(x + run.kernel);
    const auto origin = static_cast<ptrdiff_t>(x * run.tap_size);
    Floats first[Vectors], second[Vectors];
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; ++v) first[v] = load<Floats>(sums + v * kFloats), second[v] = Floats{};
    for (; kTwoSets && end - entry >= 2; entry += 2) {
      add_entry(first, entry[0], run.weights, origin);
      add_entry(second, entry[1], run.weights, origin);
    }
    for (; entry != end; ++entry) add_entry(first, *entry, run.weights, origin);
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; ++v) store(sums + v * kFloats, kTwoSets ? first[v] + second[v] : first[v]);
  }
}

}  // namespace

void accumulate_sparse(const SparseRun& run) { accumulate<kMaxSparseVectors>(run); }

}  // namespace tflite_ops::TFLITE_OPS_ISA
