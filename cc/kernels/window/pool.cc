#include "kernels/window/build.h"
#include "kernels/window/element.h"
#include "kernels/window/window_run.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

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
  template <int Step>
  [[gnu::always_inline]] Values read(ptrdiff_t at) const {
    if constexpr (Step == 1 && std::is_same_v<Values, Floats>) return held(load<Values>(input + at));
    if constexpr (Step == 1) return load<Values>(input + at);
    // Narrow values are picked before they are widened, or GCC would gather them lane by lane.
    using Narrow = Vec<Stored, kLanesOf<Values>>;
    const Narrow first = load<Narrow>(input + at);
    const Narrow second = load<Narrow>(input + at + kLanesOf<Values> - 1);
    return convert<LaneOf<Values>>(alternate<0, 1>(first, second));
  }

  template <int Step, class V>
  [[gnu::always_inline]] static V ordered(V vector) {
    return Step == 1 ? vector : regroup<sizeof(Stored) * kLanesOf<Values>>(vector);
  }

  // A plain comparison is right unless a window starts with NaN. Those lanes fail.
  template <int Step, class Taps>
  [[gnu::always_inline]] Codes vector(const Taps& taps, ptrdiff_t full, ptrdiff_t pooled,
                                      Wrapping<Codes> origins) const {
    Values best = read<Step>(full + taps.offset(0));
    Values best_rank = rank(best);
    Codes code = taps.code(0);
    taps.template each<1>(1, [&](int tap) {
      const Values next = read<Step>(full + taps.offset(tap));
      const Values next_rank = rank(next);
      code = next_rank > best_rank ? taps.code(tap) : code;
      if constexpr (kByBits) best = next_rank > best_rank ? next : best;
      best_rank = maximum(next_rank, best_rank);
    });
    best = ordered<Step>(kByBits ? best : best_rank);
    code = ordered<Step>(code);
    store(values + pooled, best);
    if constexpr (sizeof(I) > 1) code = bit_cast<Codes>(bit_cast<Wrapping<Codes>>(code) + origins);
    store(indices + pooled, indices_of<I>(code, bias));
    return bit_cast<Codes>(best != best);
  }

  const Stored* input;
  Stored* values;
  I* indices;
  float bias;
};

}  // namespace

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
