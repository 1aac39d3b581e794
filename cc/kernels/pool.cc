#include "kernels/element.h"
#include "kernels/isa.h"
#include "kernels/window_run.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T, class I>
struct PoolWindows {
  using Codes = CodesFor<T, I>;
  static constexpr bool kHalf = std::is_same_v<T, Half>;
  using Stored = std::conditional_t<kHalf, int16_t, T>;
  using Values = std::conditional_t<sizeof(Stored) == sizeof(LaneOf<Codes>), Vec<Stored>, Codes>;

  explicit PoolWindows(const WindowRun& run)
      : input(static_cast<const Stored*>(run.data.full)),
        values(static_cast<Stored*>(run.data.pooled)),
        indices(static_cast<I*>(run.data.indices)),
        bias(run.index_bias) {}

  [[gnu::always_inline]] static Values rank(Values values) {
    if constexpr (kHalf) return half_rank(values);
    return values;
  }

  // A plain comparison is right unless a window starts with NaN. Those lanes fail.
  template <int Step, class Taps>
  [[gnu::always_inline]] Codes vector(const Taps& taps, ptrdiff_t full, ptrdiff_t pooled,
                                      Wrapping<Codes> origins) const {
    Values best = load_every<Values, Step>(input + (full + taps.offset(0))), best_rank = rank(best);
    Codes code = taps.code(0);
    taps.template each<1>(1, [&](int tap) {
      const Values next = load_every<Values, Step>(input + (full + taps.offset(tap))), next_rank = rank(next);
      code = next_rank > best_rank ? taps.code(tap) : code;
      best = next_rank > best_rank ? next : best;
      best_rank = next_rank > best_rank ? next_rank : best_rank;
    });
    store(values + pooled, best);
    if constexpr (sizeof(I) > 1) code = bit_cast<Codes>(bit_cast<Wrapping<Codes>>(code) + origins);
    if constexpr (std::is_floating_point_v<I>) {
      store(indices + pooled, convert<float>(convert<int32_t>(code)) + bias);
    } else {
      store(indices + pooled, code);
    }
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
    return with_index_type(indices,
                           [](auto index) { return &run_windows<PoolWindows<T, decltype(index)>, T>; });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
