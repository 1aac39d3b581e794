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

// Merges whole 3x3 windows of stride 2, as ENet has them. A window's right column is the next one's left, and
// stays in registers. That saves a third of the stores, and the loads that would wait for them.
template <class T, class I>
[[gnu::noinline]] bool merge_3x3(const WindowRun& run) {
  using Codes = CodesFor<T, I>;
  using Steps = Wrapping<Codes>;
  constexpr int kLanes = kLanesOf<Codes>;
  constexpr int kSide = 3;
  // The merged taps come first, in order: the top row, and then the cell below the origin.
  const Tap across = run.taps[1];
  const Tap down = run.taps[kSide];
  const Steps code_step = splat<Steps>(run.code_step);
  const Steps lane_codes = generate<Steps>([](int i) { return i; }) * splat<Steps>(run.lane_code_step);
  const ptrdiff_t full_step = run.full_step;
  const ptrdiff_t pooled_step = run.pooled_step;
  Codes failed{};
  // The last vector overlaps the one before it. Merging the same windows again changes nothing.
  for (int64_t next = 0; next < run.lanes; next += kLanes) {
    const int64_t channel = lesser(next, run.lanes - kLanes);
    const T* values = static_cast<const T*>(run.data.pooled) + run.pooled + channel;
    const I* indices = static_cast<const I*>(run.data.indices) + run.pooled + channel;
    T* output = static_cast<T*>(run.data.full) + run.full + channel;
    Steps origins = splat<Steps>(run.code + channel * run.lane_code_step) + lane_codes;
    Codes left[kSide];
    TFLITE_OPS_UNROLL
    for (int y = 0; y < kSide; ++y) left[y] = load<Codes>(output + y * down.offset);
    for (int64_t groups = run.groups; groups > 0; --groups) {
      const Codes code = bit_cast<Codes>(bit_cast<Steps>(load_codes<Codes>(indices)) - origins);
      const Codes value = load<Codes>(values);
      Codes placed{};
      const auto merged = [&](int y, int x, Codes before) TFLITE_OPS_INLINE {
        const Codes hit = code == splat<Codes>(y * down.code + x * across.code);
        placed |= hit;
        return hit < 0 ? value : before;
      };
      TFLITE_OPS_UNROLL
      for (int y = 0; y < kSide; ++y) {
        T* row = output + y * down.offset;
        // Only the top row holds anything yet. Values this wide have no fill but zero.
        const Codes middle = y == 0 ? load<Codes>(row + across.offset) : Codes{};
        const Codes right = y == 0 ? load<Codes>(row + full_step) : Codes{};
        store(row, merged(y, 0, left[y]));
        store(row + across.offset, merged(y, 1, middle));
        left[y] = merged(y, 2, right);
      }
      failed |= ~placed;
      values += pooled_step;
      indices += pooled_step;
      output += full_step;
      origins += code_step;
    }
    TFLITE_OPS_UNROLL
    for (int y = 0; y < kSide; ++y) store(output + y * down.offset, left[y]);
  }
  return !any(failed);
}

template <int Lanes>
bool suits_merge_3x3(const WindowRun& run) {
  constexpr int kTopRowAndLeftColumn = 5;
  // It passes along the row once for each vector of a pixel, and so loses on wide pixels.
  constexpr int kMostVectors = 3;
  return run.is_3x3_stride_2 && run.tap_count == 9 && run.merged_taps == kTopRowAndLeftColumn &&
         run.lanes <= kMostVectors * Lanes;
}

template <class T, class I>
bool unpool_run(const WindowRun& run) {
  if (run.writes == Writes::kMerge) {
    using Kernel = UnpoolWindows<T, I, Writes::kMerge>;
    if constexpr (kLanesOf<CodesFor<T, I>> >= 8) {
      if constexpr (sizeof(T) == 4) {
        if (suits_merge_3x3<kLanesOf<CodesFor<T, I>>>(run)) return merge_3x3<T, I>(run);
      }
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
