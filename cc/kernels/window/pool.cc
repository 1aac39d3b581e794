#include "kernels/window/build.h"
#include "kernels/window/element.h"
#include "kernels/window/window_run.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// How far ahead the rows of a plane are fetched.
constexpr int kPrefetchedBytes = 3 << 10;

template <class T, class I>
struct PoolWindows {
  using Codes = CodesFor<T, I>;
  static constexpr bool kByBits =
      std::is_same_v<T, Half> || (std::is_same_v<T, float> && !kComparesDenormals);
  using Stored = std::conditional_t<kByBits, Signed<sizeof(T)>, T>;
  using Values = std::conditional_t<sizeof(Stored) == sizeof(LaneOf<Codes>), Vec<Stored>, Codes>;

  explicit PoolWindows(const WindowRun& run)
      : input(static_cast<const Stored*>(run.data.full)),
        values(static_cast<Stored*>(run.data.pooled)),
        indices(static_cast<I*>(run.data.indices)),
        bias(run.index_bias) {}

  [[gnu::always_inline]] static Values rank(Values values) {
    if constexpr (kByBits) return rank_of<T>(values);
    return values;
  }

  // Reads every `Step`th element, and nothing past the last. The lanes are in order only after `ordered`.
  template <int Step, class Taps>
  [[gnu::always_inline]] Values read(const Taps& taps, int tap, ptrdiff_t full) const {
    const Stored* from = input + (full + taps.offset(tap));
    if constexpr (Step == 1 && std::is_same_v<Values, Floats>) return held(load<Values>(from));
    if constexpr (Step == 1) return load<Values>(from);
    // Narrow values are picked before they are widened, or GCC would gather them lane by lane.
    using Narrow = Vec<Stored, kLanesOf<Values>>;
    if constexpr (Taps::kArePairs) {
      // The two taps of a pair share their loads.
      const Stored* pair = input + (full + taps.offset(tap & ~1));
      if (tap % 2 == 0) __builtin_prefetch(pair + kPrefetchedBytes / sizeof(Stored));
      Narrow first = load<Narrow>(pair);
      Narrow second = load<Narrow>(pair + kLanesOf<Values>);
      if constexpr (std::is_same_v<Narrow, Floats>) {
        first = held(first);
        second = held(second);
      }
      return convert<LaneOf<Values>>(tap % 2 ? alternate<1>(first, second) : alternate<0>(first, second));
    }
    const Narrow first = load<Narrow>(from);
    const Narrow second = load<Narrow>(from + kLanesOf<Values> - 1);
    return convert<LaneOf<Values>>(alternate<0, 1>(first, second));
  }

  template <int Step, class V>
  [[gnu::always_inline]] static V ordered(V vector) {
    return Step == 1 ? vector : regroup<sizeof(Stored) * kLanesOf<Values>>(vector);
  }

  // Returns the greatest of what `read_at(tap)` gives for the taps, and sets `code` to its tap's. A plain
  // comparison is right unless a window starts with NaN.
  template <class Taps, class Read>
  [[gnu::always_inline]] static Values greatest(const Taps& taps, Codes& code, Read read_at) {
    Values best = read_at(0);
    Values best_rank = rank(best);
    code = taps.code(0);
    taps.template each<1>(1, [&](int tap) TFLITE_OPS_INLINE {
      const Values next = read_at(tap);
      const Values next_rank = rank(next);
      code = next_rank > best_rank ? taps.code(tap) : code;
      if constexpr (kByBits) best = next_rank > best_rank ? next : best;
      best_rank = maximum(next_rank, best_rank);
    });
    return kByBits ? best : best_rank;
  }

  [[gnu::always_inline]] auto indices_from(Codes code, Wrapping<Codes> origins) const {
    if constexpr (sizeof(I) > 1) code = bit_cast<Codes>(bit_cast<Wrapping<Codes>>(code) + origins);
    return indices_of<I>(code, bias);
  }

  // The lanes whose windows start with NaN fail.
  template <int Step, class Taps>
  [[gnu::always_inline]] Codes vector(const Taps& taps, ptrdiff_t full, ptrdiff_t pooled,
                                      Wrapping<Codes> origins) const {
    Codes code;
    const auto read_at = [&](int tap) TFLITE_OPS_INLINE { return read<Step>(taps, tap, full); };
    const Values best = ordered<Step>(greatest(taps, code, read_at));
    store(values + pooled, best);
    store(indices + pooled, indices_from(ordered<Step>(code), origins));
    return bit_cast<Codes>(best != best);
  }

  const Stored* input;
  Stored* values;
  I* indices;
  float bias;
};

// Each half of a vector serves one group, and spills into the next as a whole vector of its size would.
template <class I, int Count>
bool pool_in_twins(const WindowRun& run) {
  using Kernel = PoolWindows<float, I>;
  using Codes = typename Kernel::Codes;
  using Steps = Wrapping<Codes>;
  const Kernel kernel(run);
  const Taps<Codes, Count> taps(run);
  // A lone group is its own twin, and the last pair overlaps the one before it.
  const ptrdiff_t apart = run.groups > 1;
  const auto last = static_cast<ptrdiff_t>(run.groups - 1 - apart);
  const Steps lane = generate<Steps>([](int i) { return i % (kTwinLanes / 2); });
  const Steps twin = generate<Steps>([](int i) { return i / (kTwinLanes / 2); });
  const Steps group_step = splat<Steps>(run.code_step);
  const Steps first = splat<Steps>(run.code) + lane * splat<Steps>(run.lane_code_step) +
                      twin * splat<Steps>(apart * run.code_step);
  const ptrdiff_t full_apart = apart * run.full_step;
  const ptrdiff_t pooled_apart = apart * run.pooled_step;
  Codes failed{};
  const auto serve = [&](ptrdiff_t full, ptrdiff_t pooled, Steps origins) TFLITE_OPS_INLINE {
    Codes code;
    const auto best = Kernel::greatest(taps, code, [&](int tap) TFLITE_OPS_INLINE {
      return load_twins(kernel.input + (full + taps.offset(tap)), full_apart);
    });
    store_twins(kernel.values + pooled, pooled_apart, best);
    store_twins(kernel.indices + pooled, pooled_apart, kernel.indices_from(code, origins));
    failed |= best != best;
  };
  Steps origins = first;
  ptrdiff_t full = run.full;
  ptrdiff_t pooled = run.pooled;
  for (ptrdiff_t group = 0; group < last; group += 2) {
    serve(full, pooled, origins);
    full += 2 * full_apart;
    pooled += 2 * pooled_apart;
    origins += group_step + group_step;
  }
  serve(run.full + last * full_apart, run.pooled + last * pooled_apart,
        first + group_step * splat<Steps>(last));
  return !any(failed & (lane < splat<Steps>(run.lanes)));
}

template <class I>
bool run_twins(const WindowRun& run) {
  if (run.tap_count == 4) return pool_in_twins<I, 4>(run);
  if (run.tap_count == 9) return pool_in_twins<I, 9>(run);
  return pool_in_twins<I, 0>(run);
}

}  // namespace

WindowKernel* pool_twin_pixels(Type values, Type indices) {
  if (values != Type::kFloat32) return nullptr;
  return with_index_type(indices, [](auto index) -> WindowKernel* {
    using I = decltype(index);
    if constexpr (kLanesOf<CodesFor<float, I>> == kTwinLanes) return run_twins<I>;
    return nullptr;
  });
}

WindowKernel* pool(Type values, Type indices) {
  return with_value_type(values, [indices](auto value) {
    using T = decltype(value);
    return with_index_type(indices, [](auto index) -> WindowKernel* {
      using Kernel = PoolWindows<T, decltype(index)>;
      if constexpr (std::is_same_v<T, float>) {
        return run_windows<Kernel, 4, 8, 9>;
      } else if constexpr (std::is_same_v<decltype(index), float>) {
        return nullptr;
      } else if constexpr (sizeof(T) == 1) {
        return run_windows<Kernel, 4>;
      } else {
        return run_windows<Kernel>;
      }
    });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
