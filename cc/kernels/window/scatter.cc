// Unpooling by flat indices. Vectors check the indices and find their cells, and then the values are written
// one by one, which is quicker than the processors' own scatters.
#include "kernels/window/build.h"
#include "kernels/window/codes.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Words = Vec<uint32_t>;
constexpr int kLanes = kLanesOf<Words>;

// For the element of each lane, `element % period` and `element / period * step`.
class Counter {
 public:
  Counter(uint32_t first, uint32_t period, uint32_t step)
      : remainder(splat<Words>(first % period)),
        start(splat<Words>(first / period * step)),
        period_(splat<Words>(period)),
        step_(splat<Words>(step)),
        remainder_growth_(splat<Words>(kLanes % period)),
        start_growth_(splat<Words>(kLanes / period * step)) {
    remainder += generate<Words>([](int i) { return i; });
    for (uint32_t passed = 0; passed < kLanes; passed += period) wrap();
  }

  [[gnu::always_inline]] void advance() {
    remainder += remainder_growth_;
    start += start_growth_;
    wrap();
  }

  Words remainder, start;

 private:
  [[gnu::always_inline]] void wrap() {
    const auto wraps = remainder >= period_;
    remainder = wraps ? remainder - period_ : remainder;
    start = wraps ? start + step_ : start;
  }

  const Words period_, step_, remainder_growth_, start_growth_;
};

TFLITE_OPS_PORTABLE bool any_lane(Vec<int32_t> mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(bit_cast<__m512i>(mask));
#elif TFLITE_OPS_VECTOR_BYTES == 32
  return _mm256_movemask_ps(bit_cast<__m256>(mask));
#else
  return any(mask);
#endif
}

// Loads are scarcer than shifts, so each takes two targets or two values.
template <class T, bool Sums>
TFLITE_OPS_PORTABLE void write_pair(const T* values, const uint32_t* targets, T* output) {
  uint64_t both;
  __builtin_memcpy(&both, targets, sizeof both);
  T& first = output[static_cast<uint32_t>(both)];
  T& second = output[both >> 32];
  if constexpr (Sums) {
    first += values[0];
    second += values[1];
  } else if constexpr (sizeof(T) == 4) {
    __builtin_memcpy(&both, values, sizeof both);
    first = static_cast<T>(both);
    second = static_cast<T>(both >> 32);
  } else {
    first = values[0];
    second = values[1];
  }
}

template <class T, class I, bool Sums>
int64_t scatter(FlatRun& shared, Range elements) {
  const FlatRun run = shared;  // A copy, which the stores cannot alias.
  const T* values = static_cast<const T*>(run.data.pooled);
  const I* indices = static_cast<const I*>(run.data.indices);
  T* output = static_cast<T*>(run.data.full);
  const auto fills = splat<Vec<T>>(static_cast<T>(run.fill));
  constexpr int kFillLanes = kLanesOf<Vec<T>>;
  Counter channel(static_cast<uint32_t>(elements.begin), run.channels, 0);
  Counter period(static_cast<uint32_t>(elements.begin), run.period_values, run.period_cells);
  int64_t filled = run.filled;
  int64_t goal = filled << kPaceBits;
  const int64_t last_fill = int64_t{run.cells} - kFillLanes;
  int64_t next = elements.begin;
  for (; next + kFlatStep <= elements.end; next += kFlatStep) {
    goal += run.fill_pace;
    for (const int64_t end = lesser(goal >> kPaceBits, last_fill); filled <= end; filled += kFillLanes)
      store(output + filled, fills);
    uint32_t targets[kFlatStep];
    Vec<int32_t> refused{};
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kFlatStep; i += kLanes) {
      const Words index = bit_cast<Words>(load_codes<Vec<int32_t>>(indices + next + i));
      const Words target = index * run.channels + channel.remainder + period.start;
      refused |= (index >= run.index_count) | (target >= static_cast<uint32_t>(filled));
      store(targets + i, target);
      channel.advance();
      period.advance();
    }
    if (any_lane(refused)) break;
    const uint32_t* listed = pinned(targets);
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kFlatStep; i += 2) write_pair<T, Sums>(values + next + i, listed + i, output);
  }
  shared.filled = static_cast<uint32_t>(filled);
  return next;
}

}  // namespace

FlatKernel* scatter_flat(Type values, Type indices, bool sums) {
  return with_index_type(indices, [=](auto index) -> FlatKernel* {
    using I = decltype(index);
    // Other sums, and float indices beside narrow or wide values, are too rare to add to the library's size.
    return with_storage_type(values, [=](auto value) -> FlatKernel* {
      if constexpr (std::is_same_v<I, uint8_t> || (std::is_same_v<I, float> && sizeof(value) != 4)) {
        return nullptr;
      } else {
        if (sums) return values == Type::kFloat32 ? scatter<float, I, true> : nullptr;
        return scatter<decltype(value), I, false>;
      }
    });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
