// Unpooling by whole windows: each cell gets its value or the fill, so the output needs no clearing first.
#include "kernels/window/build.h"
#include "kernels/window/window_run.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T, class I, Writes Mode>
struct UnpoolWindows {
  using Codes = CodesFor<T, I>;

  explicit UnpoolWindows(const WindowRun& run)
      : values(static_cast<const T*>(run.data.pooled)),
        indices(static_cast<const I*>(run.data.indices)),
        output(static_cast<T*>(run.data.full)),
        fill(static_cast<T>(run.fill)),
        merged_taps(run.merged_taps) {}

  template <int Step, class Taps>
  [[gnu::always_inline]] Codes vector(const Taps& taps, ptrdiff_t full, ptrdiff_t pooled,
                                      Wrapping<Codes> origins) const {
    Codes code = load_codes<Codes>(indices + pooled);
    Codes placed{};
    if constexpr (sizeof(I) > 1) code = bit_cast<Codes>(bit_cast<Wrapping<Codes>>(code) - origins);
    // With the fill folded in and out by XOR, a mask selects; only one-byte and two-byte values have a fill.
    const Codes fills = splat<Codes>(sizeof(T) <= 2 ? fill : 0);
    const Codes value = load<Codes>(values + pooled);
    const auto hits = [&](int tap) {
      const Codes hit = code == taps.code(tap);
      placed |= hit;
      return hit;
    };
    const auto cell = [&](int tap) { return ((value ^ fills) & hits(tap)) ^ fills; };
    const auto put = [](T* to, Codes cells) {
      Mode == Writes::kStream ? stream(to, cells) : store(to, cells);
    };
    taps.template each<Step>(0, [&](int tap) {
      T* to = output + (full + taps.offset(tap));
      if constexpr (Mode == Writes::kMerge) {
        put(to, tap < merged_taps ? (hits(tap) < 0 ? value : load<Codes>(to)) : cell(tap));
      } else if constexpr (Step == 1) {
        put(to, cell(tap));
      } else {
        const Codes left = cell(tap);
        const Codes right = cell(tap + 1);
        put(to, shuffle<Interleave<0>>(left, right));
        put(to + kLanesOf<Codes>, shuffle<Interleave<1>>(left, right));
      }
    });
    return ~placed;
  }

  const T* values;
  const I* indices;
  T* output;
  T fill;
  int merged_taps;
};

template <class T, class I>
bool unpool_run(const WindowRun& run) {
  if (run.writes == Writes::kMerge) {
    using Kernel = UnpoolWindows<T, I, Writes::kMerge>;
    if constexpr (kLanesOf<CodesFor<T, I>> >= 8) {
      if (run.tap_count == 9) return for_each_vector<Kernel, 1, 9>(run);
    }
    return for_each_vector<Kernel, 1, 0>(run);
  }
  if constexpr (sizeof(T) == 4 || sizeof(LaneOf<CodesFor<T, I>>) == 1) {
    if (run.writes == Writes::kStream) {
      const bool placed = run_windows<UnpoolWindows<T, I, Writes::kStream>, 4>(run);
      end_streaming();
      return placed;
    }
  }
  using Kernel = UnpoolWindows<T, I, Writes::kPlain>;
  if constexpr (sizeof(T) == 4) {
    return run_windows<Kernel, 4, 8>(run);
  } else if constexpr (sizeof(T) == 1) {
    return run_windows<Kernel, 4>(run);
  } else {
    return run_windows<Kernel>(run);
  }
}

}  // namespace

WindowKernel* unpool(Type values, Type indices) {
  return with_storage_type(values, [indices](auto value) {
    using T = decltype(value);
    return with_index_type(indices, [](auto index) -> WindowKernel* {
      if constexpr (std::is_same_v<decltype(index), float> && sizeof(T) != 4) {
        return nullptr;
      } else {
        return unpool_run<T, decltype(index)>;
      }
    });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
