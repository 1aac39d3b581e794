// Pooling by a table of picks. It takes a quick permutation of many lanes, which only AVX-512 has.
#include "kernels/window/build.h"
#include "kernels/window/codes.h"

namespace tflite_ops::TFLITE_OPS_ISA {

#if TFLITE_OPS_VECTOR_BYTES == 64
namespace {

using Words = Vec<uint32_t>;
static_assert(kLanesOf<Words> == kPickLanes);

constexpr int kPrefetchedFloats = 2048;

// Lane i is lane `picks[i] % 32` of `a` followed by `b`.
TFLITE_OPS_PORTABLE Floats pick(Floats a, Floats b, Words picks) {
#ifdef __AVX512F__
  return _mm512_permutex2var_ps(a, bit_cast<__m512i>(picks), b);
#else
  return generate<Floats>([=](int i) { return (picks[i] & kPickLanes ? b : a)[picks[i] % kPickLanes]; });
#endif
}

// Writes one element for each of the first `count` lanes.
template <class T, class V>
TFLITE_OPS_PORTABLE void store_lanes(T* to, V vector, int count) {
#ifdef __AVX512F__
  const auto mask = static_cast<__mmask16>((1u << count) - 1);
  const auto words = bit_cast<__m512i>(vector);
  if constexpr (sizeof(T) == 1) {
    _mm512_mask_cvtepi32_storeu_epi8(to, mask, words);
  } else if constexpr (sizeof(T) == 4) {
    _mm512_mask_storeu_epi32(to, mask, words);
  } else {
    _mm512_mask_storeu_epi64(to, static_cast<__mmask8>(mask),
                             bit_cast<__m512i>(shuffle<Interleave<0>>(vector, V{})));
    _mm512_mask_storeu_epi64(to + kPickLanes / 2, static_cast<__mmask8>(mask >> kPickLanes / 2),
                             bit_cast<__m512i>(shuffle<Interleave<1>>(vector, V{})));
  }
#else
  for (int i = 0; i < count; ++i) to[i] = static_cast<T>(vector[i]);
#endif
}

// Calls `visit(i)` for each i below `Count`, unrolled, or below `count` if that is 0.
template <int Count, class Visit>
TFLITE_OPS_PORTABLE void repeat(int count, Visit visit) {
  if constexpr (Count == 0) {
    for (int i = 0; i < count; ++i) visit(i);
  } else {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Count; ++i) visit(i);
  }
}

// Zeros for `Lines` and `Taps` stand for any number. Otherwise the picks stay in registers.
template <class I, int Lines, int Taps>
bool pool_pieces(const PickRun& shared) {
  const PickRun run = shared;  // A copy, which the stores cannot alias.
  int64_t loads[2 * Lines + 1];
  Words lanes[Lines * Taps + 1], codes[Lines * Taps + 1];
  repeat<2 * Lines>(0, [&](int i) TFLITE_OPS_INLINE { loads[i] = run.loads[i]; });
  repeat<Lines * Taps>(0, [&](int i) TFLITE_OPS_INLINE {
    lanes[i] = load<Words>(run.picks[i].lanes);
    codes[i] = load<Words>(run.picks[i].codes);
  });
  const auto [count, step] = run.inner;
  const Words code_step = splat<Words>(step.code);
  Words largest{};
  Place start = run.start;
  for (int64_t outer = 0; outer < run.outer.count; ++outer) {
    const float* input = static_cast<const float*>(run.data.full) + start.full;
    ptrdiff_t pooled = start.pooled;
    Words origin = splat<Words>(start.code);
    for (int64_t inner = 0; inner < count; ++inner) {
      Floats best{};
      Words winner{};
      repeat<Lines>(run.lines, [&](int line) TFLITE_OPS_INLINE {
        const int64_t* offsets = (Lines ? loads : run.loads) + 2 * line;
        const Floats a = held(load<Floats>(input + offsets[0]));
        const Floats b = held(load<Floats>(input + offsets[1]));
        if (run.prefetches) {
          __builtin_prefetch(input + offsets[0] + kPrefetchedFloats);
          __builtin_prefetch(input + offsets[1] + kPrefetchedFloats);
        }
        repeat<Taps>(run.taps, [&](int tap) TFLITE_OPS_INLINE {
          const int i = line * (Taps ? Taps : run.taps) + tap;
          const Floats next = pick(a, b, Lines ? lanes[i] : load<Words>(run.picks[i].lanes));
          const Words code = Lines ? codes[i] : load<Words>(run.picks[i].codes);
          winner = i == 0 ? code : next > best ? code : winner;
          best = i == 0 ? next : maximum(next, best);
        });
      });
      store_lanes(static_cast<float*>(run.data.pooled) + pooled, best, run.lanes);
      store_lanes(static_cast<I*>(run.data.indices) + pooled, indices_of<I>(winner + origin, run.index_bias),
                  run.lanes);
      const Words magnitude = bit_cast<Words>(best) & INT32_MAX;
      largest = magnitude > largest ? magnitude : largest;
      input += step.full;
      pooled += step.pooled;
      origin += code_step;
    }
    start = start + run.outer.step;
  }
  return !any(largest > kInfinityBits);
}

template <class I>
PickKernel* form_for(int lines, int taps) {
  if (lines == 1 && taps == 4) return pool_pieces<I, 1, 4>;
  if (lines == 1 && taps == 9) return pool_pieces<I, 1, 9>;
  if (lines == 2 && taps == 2) return pool_pieces<I, 2, 2>;
  if (lines == 3 && taps == 3) return pool_pieces<I, 3, 3>;
  if (lines == 4 && taps == 2) return pool_pieces<I, 4, 2>;
  return pool_pieces<I, 0, 0>;
}

}  // namespace

PickKernel* pool_by_picks(Type indices, int lines, int taps) {
  return with_index_type(indices, [=](auto index) { return form_for<decltype(index)>(lines, taps); });
}
#else
PickKernel* pool_by_picks(Type, int, int) { return nullptr; }
#endif

}  // namespace tflite_ops::TFLITE_OPS_ISA
