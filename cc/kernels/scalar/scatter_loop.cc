#include "kernels/scalar/scatter_loop.h"

#include <algorithm>
#include <limits>

#include "kernels/window/element.h"

namespace tflite_ops {
namespace {

template <bool Sums, class T>
TFLITE_OPS_PORTABLE void write(T& cell, T value, const ScatterRun& run) {
  if constexpr (Sums && std::is_integral_v<T> && sizeof(T) <= 2) {
    using Limits = std::numeric_limits<T>;
    if (run.saturates) {
      cell = static_cast<T>(std::clamp<int>(cell + value - run.zero_point, Limits::min(), Limits::max()));
      return;
    }
  }
  cell = Sums ? add_values(cell, value) : value;
}

// `write_one` advances `i`. Unrolled by hand, as compilers leave a loop with an early exit alone.
template <bool Unrolled = true, class Write>
TFLITE_OPS_PORTABLE void write_while(const int64_t& i, int64_t end, const Write& write_one) {
  while (Unrolled && end - i >= 4 && write_one() && write_one() && write_one() && write_one()) {
  }
  while (i < end && write_one()) {
  }
}

// Writes the elements from `i` to `end`, whose origins are `step` apart, and returns where it stopped.
template <class T, class I, bool Sums, bool Window>
TFLITE_OPS_PORTABLE int64_t write_stretch(const ScatterRun& run, int64_t i, int64_t end, int64_t origin,
                                          int64_t step, int64_t scale) {
  const T* values = static_cast<const T*>(run.values);
  const I* indices = static_cast<const I*>(run.indices);
  // An integer, as a window's origin may lie outside the output.
  auto first = reinterpret_cast<uintptr_t>(run.output) + static_cast<uintptr_t>(origin) * sizeof(T);
  const auto write_one = [&]() TFLITE_OPS_INLINE {
    const auto index = static_cast<uint64_t>(read_index(indices[i]));
    if (__builtin_expect(index >= run.limit || (Window && !(run.allowed >> index % 64 & 1)), 0)) return false;
    const auto offset =
        static_cast<uintptr_t>(Window ? run.offsets[index] : static_cast<int64_t>(index) * scale);
    write<Sums>(*reinterpret_cast<T*>(first + offset * sizeof(T)), values[i], run);
    ++i;
    first += static_cast<uintptr_t>(step) * sizeof(T);
    return true;
  };
  write_while<!Sums>(i, end, write_one);
  return i;
}

// Takes a copy, which the writes cannot alias.
template <class T, class I, bool Sums, bool Window>
int64_t scatter_as(const ScatterRun run, Range elements) {
  int64_t i = elements.begin;
  if (!Window && run.scale == 1 && run.pixel_step == 0 && (run.channel_step == 0 || run.channels == 1)) {
    return write_stretch<T, I, Sums, Window>(run, i, elements.end, run.origin, 0, 1);
  }
  // With one channel, the whole run is one stretch.
  if (run.channels == 1) {
    return write_stretch<T, I, Sums, Window>(run, i, elements.end, run.origin + i * run.pixel_step,
                                             run.pixel_step, run.scale);
  }
  int64_t pixel = run.origin + i / run.channels * run.pixel_step;
  int64_t origin = pixel + i % run.channels * run.channel_step;
  int64_t end = i - i % run.channels;
  while (i < elements.end) {
    end = lesser(end + run.channels, elements.end);
    // With constants for the steps, the loop over a small plane is a fifth faster.
    if (!Window && !Sums && run.channel_step == 0 && run.scale == 1) {
      i = write_stretch<T, I, Sums, Window>(run, i, end, origin, 0, 1);
    } else {
      i = write_stretch<T, I, Sums, Window>(run, i, end, origin, run.channel_step, run.scale);
    }
    if (i < end) break;
    pixel += run.pixel_step;
    origin = pixel;
  }
  return i;
}

template <class T, class I, bool Sums>
int64_t scatter(const ScatterRun& run, Range elements) {
  return run.offsets ? scatter_as<T, I, Sums, true>(run, elements)
                     : scatter_as<T, I, Sums, false>(run, elements);
}

}  // namespace

ScatterKernel* scatter_kernel(Type values, Type indices, bool sums) {
  return with_index_type(indices, [=](auto index) {
    using I = decltype(index);
    return sums ? with_value_type(values, [](auto value) { return &scatter<decltype(value), I, true>; })
                : with_storage_type(values, [](auto value) { return &scatter<decltype(value), I, false>; });
  });
}

}  // namespace tflite_ops
