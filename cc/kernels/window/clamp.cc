// The fused activation of a pool or an unpool.
#include "kernels/simd.h"
#include "kernels/window/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class T>
void clamp_values(void* data, Range elements, const void* bounds) {
  T* values = static_cast<T*>(data);
  const T min = static_cast<const T*>(bounds)[0];
  const T max = static_cast<const T*>(bounds)[1];
  int64_t i = elements.begin;
  if constexpr (std::is_same_v<T, Half>) {
    for (; i < elements.end; ++i)
      values[i] = to_half(lesser(greater(to_float(values[i]), to_float(min)), to_float(max)));
  } else {
    using V = Vec<T>;
    constexpr bool kIsExact = kComparesDenormals || !std::is_same_v<T, float>;
    for (; kIsExact && i + kLanesOf<V> <= elements.end; i += kLanesOf<V>)
      store(values + i, lesser(greater(load<V>(values + i), splat<V>(min)), splat<V>(max)));
    for (; i < elements.end; ++i) values[i] = lesser(greater(values[i], min), max);
  }
}

}  // namespace

ClampKernel* clamp(Type values) {
  return with_value_type(values, [](auto zero) { return &clamp_values<decltype(zero)>; });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
