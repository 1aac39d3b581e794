// Sums and products of two tensors that may be broadcast.
#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <Arithmetic Op, bool SecondHasChannels>
void combine(const ArithmeticRun& given) {
  const ArithmeticRun run = given;
  const Floats min = splat<Floats>(run.min);
  const Floats max = splat<Floats>(run.max);
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    const float* first = run.first + pixel * run.first_stride;
    const float* second = run.second + pixel * run.second_stride;
    float* output = run.output + pixel * run.channels;
    for_each_piece(run.channels, [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
      const Floats a = load_some(first + at, lanes);
      const Floats b = SecondHasChannels ? load_some(second + at, lanes) : broadcast<1>(second);
      store_some(output + at, lesser(greater(Op == Arithmetic::kAdd ? a + b : a * b, min), max), lanes);
    });
  }
}

}  // namespace

ArithmeticKernel* arithmetic(Arithmetic op, bool second_has_channels) {
  if (op == Arithmetic::kAdd)
    return second_has_channels ? combine<Arithmetic::kAdd, true> : combine<Arithmetic::kAdd, false>;
  return second_has_channels ? combine<Arithmetic::kMultiply, true> : combine<Arithmetic::kMultiply, false>;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
