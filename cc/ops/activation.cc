#include "ops/activation.h"

#include <algorithm>
#include <cmath>

namespace tflite_ops {
namespace {

template <class T>
T stored_bound(float bound, const TensorSpec& spec) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const double level = spec.scale > 0 ? std::round(double{bound} / spec.scale) + spec.zero_point : bound;
    if (level >= static_cast<double>(Limits::max())) return Limits::max();
    return level > static_cast<double>(Limits::min()) ? static_cast<T>(level) : Limits::min();
  } else {
    return bound;
  }
}

}  // namespace

void activate(const Clamp& clamp, const TensorSpec& spec, void* data, Range elements) {
  if (!clamp.active()) return;
  with_value_type(spec.type, [&](auto zero) {
    using T = decltype(zero);
    T *begin = static_cast<T*>(data) + elements.begin, *end = static_cast<T*>(data) + elements.end;
    if constexpr (std::is_same_v<T, Half>) {
      for (T* value = begin; value != end; ++value)
        *value = to_half(std::clamp(to_float(*value), clamp.min, clamp.max));
    } else {
      const T min = stored_bound<T>(clamp.min, spec), max = stored_bound<T>(clamp.max, spec);
      for (T* value = begin; value != end; ++value) *value = lesser(greater(*value, min), max);
    }
  });
}

}  // namespace tflite_ops
