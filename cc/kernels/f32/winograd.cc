#include "kernels/f32/winograd.h"

#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The factors are constants, so zeros and ones cost nothing.
template <int Taps, bool ToPoints>
void mix(const float* const* input_rows, float* const* output_rows, int64_t length) {
  static constexpr WinogradTile kTile = winograd_tile(Taps);
  constexpr int kInputs = kTile.points, kOutputs = ToPoints ? kTile.points : kTile.outputs;
  const float* from[kInputs];
  float* to[kOutputs];
  __builtin_memcpy(from, input_rows, sizeof from);
  __builtin_memcpy(to, output_rows, sizeof to);
  for (int64_t next = 0; next < length; next += kFloats) {
    const int64_t at = lesser(next, length - kFloats);
    Floats inputs[kInputs];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kInputs; ++i) inputs[i] = load<Floats>(from[i] + at);
    TFLITE_OPS_UNROLL
    for (int output = 0; output < kOutputs; ++output) {
      // From the last input down, where the factor is most often 1. Adding to -0 changes nothing.
      Floats sum = -Floats{};
      TFLITE_OPS_UNROLL
      for (int i = kInputs - 1; i >= 0; --i) {
        const float factor = ToPoints ? kTile.to_points[output][i] : kTile.from_points[output][i];
        if (factor != 0) sum = multiply_add(inputs[i], splat<Floats>(factor), sum);
      }
      store(to[output] + at, sum);
    }
  }
}

template <int Taps>
constexpr WinogradKernels kTransforms = {mix<Taps, true>, mix<Taps, false>};

}  // namespace

WinogradKernels winograd(int64_t taps) {
  return taps == 3 ? kTransforms<3> : taps == 5 ? kTransforms<5> : kTransforms<7>;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
