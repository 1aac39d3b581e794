// From a network's scores to probabilities and classes.
#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Ints = Vec<int32_t>;

// For x <= 0, to within a few units in the last place. It is 0 where the result would be a denormal.
TFLITE_OPS_PORTABLE Floats exponential(Floats x) {
  constexpr float kLeast = -87.3f, kLog2E = 1.44269504f;
  constexpr float kLn2High = 0.693359375f,
                  kLn2Low = -2.12194440e-4f;  // The first has few bits, so n times it is exact.
  constexpr int kMantissaBits = 23;
  constexpr int32_t kOneBits = 0x3f800000;
  // Converting rounds towards zero, so n is the nearest whole number.
  const Ints n = convert<int32_t>((x > kLeast ? x : splat<Floats>(kLeast)) * kLog2E - 0.5f);
  const Floats rest = x - convert<float>(n) * kLn2High - convert<float>(n) * kLn2Low;
  Floats series = splat<Floats>(1.0f / 720);
  constexpr float kFactors[] = {1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
  TFLITE_OPS_UNROLL
  for (float factor : kFactors) series = series * rest + factor;
  const Floats power = bit_cast<Floats>(n * (1 << kMantissaBits) + kOneBits);
  return x < kLeast ? Floats{} : series * power;
}

// One channel of a vector of pixels. Lanes past the last pixel repeat it.
TFLITE_OPS_PORTABLE Floats gather(const float* first, int64_t channels, int pixels) {
  return generate<Floats>([&](int i) TFLITE_OPS_INLINE { return first[lesser(i, pixels - 1) * channels]; });
}

template <class I>
void arg_max_as(const float* scores, int64_t pixels, int64_t channels, void* output) {
  for_each_piece(pixels, [&](int64_t pixel, int lanes) TFLITE_OPS_INLINE {
    const float* first = scores + pixel * channels;
    Floats best = gather(first, channels, lanes);
    Ints classes{};
    for (int32_t channel = 1; channel < channels; ++channel) {
      const Floats next = gather(first + channel, channels, lanes);
      classes = next > best ? splat<Ints>(channel) : classes;
      best = next > best ? next : best;
    }
    for (int i = 0; i < lanes; ++i) static_cast<I*>(output)[pixel + i] = classes[i];
  });
}

}  // namespace

void logistic(const float* input, float* output, int64_t count) {
  for_each_piece(count, [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
    const Floats x = load_some(input + at, lanes);
    const Floats small = exponential(x > 0 ? -x : x);
    store_some(output + at, (x > 0 ? splat<Floats>(1) : small) / (small + 1), lanes);
  });
}

void softmax(const SoftmaxRun& given) {
  const SoftmaxRun run = given;
  for_each_piece(run.pixels, [&](int64_t pixel, int lanes) TFLITE_OPS_INLINE {
    const auto plane = [&](int64_t channel) TFLITE_OPS_INLINE { return run.planes + channel * kFloats; };
    Floats most = splat<Floats>(-__builtin_inff());
    for (int64_t channel = 0; channel < run.channels; ++channel) {
      const Floats scores =
          gather(run.input + pixel * run.channels + channel, run.channels, lanes) * run.beta;
      most = greater(most, scores);
      store(plane(channel), scores);
    }
    Floats sum{};
    for (int64_t channel = 0; channel < run.channels; ++channel) {
      const Floats power = exponential(load<Floats>(plane(channel)) - most);
      sum += power;
      store(plane(channel), power);
    }
    const Floats scale = 1 / sum;
    for (int64_t channel = 0; channel < run.channels; ++channel) {
      store(plane(channel), load<Floats>(plane(channel)) * scale);
      for (int i = 0; i < lanes; ++i) run.output[(pixel + i) * run.channels + channel] = plane(channel)[i];
    }
  });
}

ArgMaxKernel* arg_max(Type classes) {
  return classes == Type::kInt32 ? arg_max_as<int32_t> : arg_max_as<int64_t>;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
