// Pools planes in strips, which are a vector wide and run down the rows. It takes the maximum of each line of
// a window, and then of the lines, which keeps the first of equal cells.
#include "kernels/window/build.h"
#include "kernels/window/codes.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Ints = Vec<int32_t>;
// Lanes that lie past a row's end may overflow, so indices wrap.
using Codes = Wrapping<Ints>;

struct Best {
  Floats value;
  Codes code;
};

TFLITE_OPS_PORTABLE Best first_greatest(Best earlier, Best later) {
  return {maximum(later.value, earlier.value), later.value > earlier.value ? later.code : earlier.code};
}

// One strip. With `Twins`, the upper half of a vector serves other slices than the lower.
template <class I, StripWindow Window, bool Twins>
class Strip {
 public:
  static constexpr int kWidth = Twins ? kFloats / 2 : kFloats;

  [[gnu::always_inline]] Strip(const StripRun& run, int64_t x) : run_(run), x_(x) {
    // `alternate` leaves the lanes in this order.
    const Codes lanes = alternate<0>(generate<Codes>([](int i) { return i / 2; }),
                                     generate<Codes>([](int i) { return (kFloats + i) / 2; }));
    const Codes columns = lanes % kWidth + static_cast<uint32_t>(x);
    left_padding_ = (columns == 0) & splat<Ints>(-run.pads_left);
    right_padding_ = (columns == static_cast<uint32_t>(run.width - 1)) & splat<Ints>(-run.pads_right);
    origins_ = splat<Codes>(run.start.code) + columns * splat<Codes>(run.column_code) +
               lanes / kWidth * splat<Codes>(run.twin.code);
  }

  // Sets some lane if a line of a window starts with NaN, and rarely otherwise.
  [[gnu::always_inline]] Ints pool() {
    ptrdiff_t full = run_.start.full + 2 * x_;
    ptrdiff_t pooled = run_.start.pooled + x_;
    for (int64_t slices = run_.slices.count; slices > 0; --slices) {
      pool_slice(full, pooled);
      full += run_.slices.step.full;
      pooled += run_.slices.step.pooled;
      origins_ += splat<Codes>(run_.slices.step.code);
    }
    return sum_ != sum_;
  }

 private:
  // A line in the padding takes its neighbour again, which cannot win twice.
  [[gnu::always_inline]] void pool_slice(ptrdiff_t full, ptrdiff_t pooled) {
    const Codes down = splat<Codes>(run_.line.code);
    const ptrdiff_t line = run_.line.full;
    const ptrdiff_t bottom = full + run_.last_line;
    Codes origins = origins_;
    Best above{};
    if constexpr (Window == StripWindow::k3x3) {
      above = run_.pads_top ? best_of_line(full + line, down) : best_of_line(full, Codes{});
    }
    for (int64_t rows = run_.rows.count; rows > 0; --rows) {
      Best best;
      if constexpr (Window == StripWindow::k3x3) {
        // A window's last line is the first of the window below.
        best = first_greatest(above, best_of_line(full + line, down));
        above = best_of_line(lesser(full + 2 * line, bottom), Codes{});
        best = first_greatest(best, {above.value, above.code + (down + down)});
      } else {
        const ptrdiff_t second = lesser(full + line, bottom);
        best = first_greatest(best_of_line(full, Codes{}), best_of_line(second, down));
        if constexpr (Window == StripWindow::k2x2x2) {
          const Codes back = splat<Codes>(run_.layer.code);
          best = first_greatest(best, best_of_line(full + run_.layer.full, back));
          best = first_greatest(best, best_of_line(second + run_.layer.full, back + down));
        }
      }
      put(static_cast<float*>(run_.data.pooled) + pooled, regroup(best.value));
      put(static_cast<I*>(run_.data.indices) + pooled,
          indices_of<I>(bit_cast<Ints>(regroup(best.code + origins)), run_.index_bias));
      full += run_.rows.step.full;
      pooled += run_.rows.step.pooled;
      origins += splat<Codes>(run_.rows.step.code);
    }
  }

  // `code` is that of the line's first cell.
  [[gnu::always_inline]] Best best_of_line(ptrdiff_t at, Codes code) {
    const float* cells = static_cast<const float*>(run_.data.full) + at;
    const float* others = cells + (Twins ? run_.twin.full : kFloats);
    __builtin_prefetch(cells + run_.ahead);
    const Floats a = held(load<Floats>(cells));
    const Floats b = held(load<Floats>(others));
    const Floats first = alternate<0>(a, b);
    Best best;
    if constexpr (Window == StripWindow::k3x3) {
      const Floats second = alternate<1>(a, b);
      const Floats third = alternate<1>(load<Floats>(cells + 1), load<Floats>(others + 1));
      const Ints takes_second = (second > first) | left_padding_;
      best = {takes_second < 0 ? second : first, code - bit_cast<Codes>(takes_second)};
      best = first_greatest(best, {padded(third), code + 2});
    } else {
      const Floats second = padded(alternate<1>(a, b));
      best = {maximum(second, first), code - bit_cast<Codes>(second > first)};
    }
    // NaN would hide the rest of its line. A sum finds it on units that comparisons leave idle.
    sum_ += best.value;
    return best;
  }

  // Puts NaN, which never wins, in place of the padding.
  [[gnu::always_inline]] Floats padded(Floats last) const {
    return bit_cast<Floats>(bit_cast<Ints>(last) | right_padding_);
  }

  template <class T, class V>
  [[gnu::always_inline]] void put(T* to, V results) const {
    if constexpr (Twins) {
      store_twins(to, run_.twin.pooled, results);
    } else {
      store(to, results);
    }
  }

  const StripRun& run_;
  const int64_t x_;
  Ints left_padding_, right_padding_;
  Codes origins_;
  Floats sum_{};
};

template <class I, StripWindow Window, bool Twins>
bool pool_strips(const StripRun& shared) {
  const StripRun run = shared;  // A copy, which the stores cannot alias.
  using Kernel = Strip<I, Window, Twins>;
  // The last strip overlaps the one before it.
  const int64_t last = greater<int64_t>(run.width - Kernel::kWidth, 0);
  Ints failed{};
  for (int64_t x = 0; x < run.width; x += Kernel::kWidth) failed |= Kernel(run, lesser(x, last)).pool();
  return !any(failed);
}

template <class I, bool Twins>
StripKernel* form_for(StripWindow window) {
  if (window == StripWindow::k2x2) return pool_strips<I, StripWindow::k2x2, Twins>;
  if (window == StripWindow::k3x3) return pool_strips<I, StripWindow::k3x3, Twins>;
  if constexpr (!Twins) return pool_strips<I, StripWindow::k2x2x2, Twins>;
  return nullptr;
}

}  // namespace

StripKernel* pool_by_strips([[maybe_unused]] Type indices, [[maybe_unused]] StripWindow window,
                            [[maybe_unused]] bool twins) {
  if constexpr (kComparesDenormals) {
    return with_index_type(indices, [=](auto index) -> StripKernel* {
      using I = decltype(index);
      if (!twins) return form_for<I, false>(window);
      if constexpr (kLanesOf<CodesFor<float, I>> == kTwinLanes) return form_for<I, true>(window);
      return nullptr;
    });
  }
  return nullptr;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
