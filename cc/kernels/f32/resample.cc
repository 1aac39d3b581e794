// Weighted sums of neighbouring rows or pixels: one axis of a resize or of an average.
#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Enough to hide the latency of an addition.
constexpr int kVectorsAtOnce = 4;

// These blend `Count` vectors of one output, from its first input on. Each vector has `lanes`.

struct Average {
  template <int Count>
  [[gnu::always_inline]] static void blend(Floats (&sums)[Count], const float* input, int64_t stride,
                                           Blend blend, int lanes) {
    const auto tap = [&](int i, int v)
                         TFLITE_OPS_INLINE { return load_some(input + i * stride + v * kFloats, lanes); };
    int64_t left = blend.count;
    // In fours, so that few additions wait for the last sum.
    for (; left >= 4; left -= 4, input += 4 * stride) {
      TFLITE_OPS_UNROLL
      for (int v = 0; v < Count; ++v) sums[v] += (tap(0, v) + tap(1, v)) + (tap(2, v) + tap(3, v));
    }
    for (; left > 0; --left, input += stride) {
      TFLITE_OPS_UNROLL
      for (int v = 0; v < Count; ++v) sums[v] += tap(0, v);
    }
    TFLITE_OPS_UNROLL
    for (Floats& sum : sums) sum *= blend.weight;
  }
};

template <bool HasTwoInputs>
struct Interpolation {
  template <int Count>
  [[gnu::always_inline]] static void blend(Floats (&mixes)[Count], const float* input, int64_t stride,
                                           Blend blend, int lanes) {
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Count; ++v) mixes[v] = load_some(input + v * kFloats, lanes);
    if constexpr (!HasTwoInputs) return;
    // In this form a flat area stays exactly flat.
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Count; ++v) {
      const Floats rise = load_some(input + stride + v * kFloats, lanes) - mixes[v];
      mixes[v] = multiply_add(rise, splat<Floats>(blend.weight), mixes[v]);
    }
  }
};

template <class Method, int Count>
TFLITE_OPS_PORTABLE void blend_vectors(const float* input, int64_t stride, Blend blend, float* output,
                                       int lanes) {
  Floats results[Count] = {};
  Method::blend(results, input, stride, blend, lanes);
  TFLITE_OPS_UNROLL
  for (int v = 0; v < Count; ++v) store_some(output + v * kFloats, results[v], lanes);
}

template <class Method>
TFLITE_OPS_PORTABLE void blend_output(const ResampleRun& run, int64_t number) {
  const Blend blend = run.blends[number];
  const float* input = run.input + blend.first * run.input_stride;
  float* output = run.output + number * run.length;
  int64_t done = 0;
  for (; done + kVectorsAtOnce * kFloats <= run.length; done += kVectorsAtOnce * kFloats)
    blend_vectors<Method, kVectorsAtOnce>(input + done, run.input_stride, blend, output + done, kFloats);
  for_each_piece(run.length - done, [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
    blend_vectors<Method, 1>(input + done + at, run.input_stride, blend, output + done + at, lanes);
  });
}

}  // namespace

void average(const ResampleRun& given) {
  const ResampleRun run = given;
  for (int64_t i = 0; i < run.outputs; ++i) blend_output<Average>(run, i);
}

void interpolate(const ResampleRun& given) {
  const ResampleRun run = given;
  for (int64_t i = 0; i < run.outputs; ++i)
    run.blends[i].count == 1 ? blend_output<Interpolation<false>>(run, i)
                             : blend_output<Interpolation<true>>(run, i);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
