// From a network's scores to probabilities and classes.
#include "kernels/f32/build.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Ints = Vec<int32_t>;

// An exponential is one long chain of instructions. The processor overlaps only those that lie close
// together.
constexpr int kChainsAtOnce = 4;

template <int Count, class Visit>
TFLITE_OPS_PORTABLE void for_each_chain(Visit visit) {
  TFLITE_OPS_UNROLL
  for (int i = 0; i < Count; ++i) visit(i);
}

// For x <= 0, to within a few units in the last place. It is 0 where the result would be a denormal.
template <int Count>
TFLITE_OPS_PORTABLE void exponentiate(Floats (&x)[Count]) {
  constexpr float kLeast = -87.3f, kLog2E = 1.44269504f;
  // The first has few bits, so n times it is exact.
  constexpr float kLn2High = 0.693359375f, kLn2Low = -2.12194440e-4f;
  constexpr int kMantissaBits = 23;
  // A sum with this is rounded to a whole number, whose last bits are the exponent of that power of two.
  constexpr float kRounder = (3 << (kMantissaBits - 1)) + 127;
  // Fitted for the least relative error, 9e-8, between plus and minus half of ln 2.
  constexpr float kHighestFactor = 0.00829022937f;
  constexpr float kFactors[] = {0.0418983921f, 0.166676402f, 0.499991447f, 0.999999702f, 1};
  Floats rounded[Count], rest[Count], series[Count];
  for_each_chain<Count>([&](int i) TFLITE_OPS_INLINE { rounded[i] = held(x[i] * kLog2E + kRounder); });
  for_each_chain<Count>([&](int i) TFLITE_OPS_INLINE {
    const Floats n = rounded[i] - kRounder;
    rest[i] = held(x[i] - n * kLn2High - n * kLn2Low);
    series[i] = splat<Floats>(kHighestFactor);
  });
  TFLITE_OPS_UNROLL
  for (float factor : kFactors)
    for_each_chain<Count>([&](int i) TFLITE_OPS_INLINE { series[i] = held(series[i] * rest[i] + factor); });
  for_each_chain<Count>([&](int i) TFLITE_OPS_INLINE {
    const Floats power = bit_cast<Floats>(bit_cast<Vec<uint32_t>>(rounded[i]) << kMantissaBits);
    x[i] = x[i] < kLeast ? Floats{} : series[i] * power;
  });
}

// `Count` vectors of `lanes` each.
template <bool TimesInput, int Count>
TFLITE_OPS_PORTABLE void logistic_vectors(const float* input, float* output, int lanes) {
  Floats small[Count];
  for_each_chain<Count>([&](int i) TFLITE_OPS_INLINE {
    small[i] = bit_cast<Floats>(bit_cast<Ints>(load_some(input + i * kFloats, lanes)) | INT32_MIN);
  });
  exponentiate(small);
  for_each_chain<Count>([&](int i) TFLITE_OPS_INLINE {
    const Floats x = load_some(input + i * kFloats, lanes);
    const Floats y = (x > 0 ? splat<Floats>(1) : small[i]) / (small[i] + 1);
    store_some(output + i * kFloats, TimesInput ? x * y : y, lanes);
  });
}

template <bool TimesInput>
TFLITE_OPS_PORTABLE void logistic_row(const float* input, float* output, int64_t count) {
  int64_t done = 0;
  for (; done + kChainsAtOnce * kFloats <= count; done += kChainsAtOnce * kFloats)
    logistic_vectors<TimesInput, kChainsAtOnce>(input + done, output + done, kFloats);
  for_each_piece(count - done, [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
    logistic_vectors<TimesInput, 1>(input + done + at, output + done + at, lanes);
  });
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

void logistic(const float* input, float* output, int64_t count) { logistic_row<false>(input, output, count); }

void swish(const float* input, float* output, int64_t count) { logistic_row<true>(input, output, count); }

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
      Floats power[] = {load<Floats>(plane(channel)) - most};
      exponentiate(power);
      sum += power[0];
      store(plane(channel), power[0]);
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
