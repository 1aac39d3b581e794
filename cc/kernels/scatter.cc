#include "kernels/scatter.h"

#include <algorithm>
#include <limits>

#include "kernels/element.h"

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

template <class T, class I, bool Sums, bool Window>
int64_t scatter_as(const ScatterRun run, Range elements) {
  const T* values = static_cast<const T*>(run.values);
  const I* indices = static_cast<const I*>(run.indices);
  T* output = static_cast<T*>(run.output);
  // Writes the elements from `i` to `end`, whose origins are `step` apart.
  const auto stretch = [&](int64_t& i, int64_t end, int64_t origin, int64_t step) {
    for (; i < end; ++i, origin += step) {
      const auto index = static_cast<uint64_t>(read_index(indices[i]));
      if (index >= run.limit || (Window && !(run.allowed >> index % 64 & 1))) return false;
      write<Sums>(output[origin + (Window ? run.offsets[index] : static_cast<int64_t>(index) * run.scale)],
                  values[i], run);
    }
    return true;
  };
  int64_t i = elements.begin;
  if (run.channels == 1) {
    stretch(i, elements.end, run.origin + i * run.pixel_step, run.pixel_step);
    return i;
  }
  for (int64_t x = i / run.channels; i < elements.end; ++x) {
    const int64_t first = x * run.channels,
                  origin = run.origin + x * run.pixel_step + (i - first) * run.channel_step;
    if (!stretch(i, std::min(first + run.channels, elements.end), origin, run.channel_step)) break;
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
