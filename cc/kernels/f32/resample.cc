// Weighted sums of neighbouring rows or pixels: one axis of a resize or of an average.
#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Enough sums to hide the latency of an addition.
constexpr int kSumsAtOnce = 4;

// `Count` vectors of one output, the last of which has `lanes`.
template <int Count>
TFLITE_OPS_PORTABLE void average_vectors(const float* input, int64_t stride, Blend blend, float* output,
                                         int lanes) {
  Floats sums[Count] = {};
  for (int64_t tap = 0; tap < blend.count; ++tap, input += stride) {
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Count; ++v) sums[v] += load_some(input + v * kFloats, lanes);
  }
  TFLITE_OPS_UNROLL
  for (int v = 0; v < Count; ++v) store_some(output + v * kFloats, sums[v] * blend.weight, lanes);
}

}  // namespace

void average(const ResampleRun& given) {
  const ResampleRun run = given;
  for (int64_t i = 0; i < run.outputs; ++i) {
    const Blend blend = run.blends[i];
    const float* input = run.input + blend.first * run.input_stride;
    float* output = run.output + i * run.length;
    int64_t done = 0;
    for (; done + kSumsAtOnce * kFloats <= run.length; done += kSumsAtOnce * kFloats)
      average_vectors<kSumsAtOnce>(input + done, run.input_stride, blend, output + done, kFloats);
    for_each_piece(run.length - done, [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
      average_vectors<1>(input + done + at, run.input_stride, blend, output + done + at, lanes);
    });
  }
}

void interpolate(const ResampleRun& given) {
  const ResampleRun run = given;
  for (int64_t i = 0; i < run.outputs; ++i) {
    const Blend blend = run.blends[i];
    const float* first = run.input + blend.first * run.input_stride;
    const float* second = first + run.input_stride;
    float* output = run.output + i * run.length;
    const Floats weight = splat<Floats>(blend.weight);
    const auto copy = [&](int64_t at, int lanes)
                          TFLITE_OPS_INLINE { store_some(output + at, load_some(first + at, lanes), lanes); };
    // In this form a flat area stays exactly flat.
    const auto mix = [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
      const Floats from = load_some(first + at, lanes);
      store_some(output + at, multiply_add(load_some(second + at, lanes) - from, weight, from), lanes);
    };
    blend.count == 1 ? for_each_piece(run.length, copy) : for_each_piece(run.length, mix);
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
