#include "ops/window/activation.h"

#include <algorithm>
#include <cmath>

#include "kernels/table.h"
#include "kernels/window/kernels.h"

namespace tflite_ops {
namespace {

template <class T>
T stored_bound(float bound, const TensorSpec& spec) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const double level = spec.scale > 0 ? std::round(double{bound} / spec.scale) + spec.zero_point : bound;
    if (level >= static_cast<double>(Limits::max())) return Limits::max();
    return level > static_cast<double>(Limits::min()) ? static_cast<T>(level) : Limits::min();
  } else if constexpr (std::is_same_v<T, Half>) {
    return to_half(bound);
  } else {
    return bound;
  }
}

}  // namespace

void activate(const Clamp& clamp, const TensorSpec& spec, void* data, Range elements) {
  if (!clamp.active()) return;
  with_value_type(spec.type, [&](auto zero) {
    using T = decltype(zero);
    const T bounds[] = {stored_bound<T>(clamp.min, spec), stored_bound<T>(clamp.max, spec)};
    window_kernels().clamp(spec.type)(data, elements, bounds);
  });
}

}  // namespace tflite_ops
