// The epilogue for sums that are in memory, and for any number of channels.
#include "kernels/f32/build.h"
#include "kernels/f32/epilogue.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Enough to hide the latency of an epilogue, and few enough for sixteen registers.
constexpr int kPixelsAtOnce = 6;

// Up to a vector of channels in each of a few pixels.
template <int Pixels>
TFLITE_OPS_PORTABLE void finish_vector(const Epilogue& e, const float* sums, int64_t stride, int64_t pixel,
                                       int64_t channel, int lanes) {
  Floats results[Pixels];
  for_each_at<1>(results, sums, stride,
                 [](Floats& result, const float* from) { result = load<Floats>(from); });
  apply<1>(e, results, channel, [&]() TFLITE_OPS_INLINE {
    const int added = static_cast<int>(lesser<int64_t>(e.residual_channels - channel, lanes));
    if (added <= 0) return;
    for_each_at<1>(results, e.residual + pixel * e.residual_stride + channel, e.residual_stride,
                   [added](Floats& result, const float* from) { result += load_first(from, added); });
  });
  float* output = e.output + pixel * e.output_stride + channel;
  if (lanes == kFloats) {
    for_each_at<1>(results, output, e.output_stride, [](Floats result, float* to) { store(to, result); });
  } else {
    for_each_at<1>(results, output, e.output_stride,
                   [lanes](Floats result, float* to) { store_first(to, result, lanes); });
  }
}

// Returns how many pixels it has finished: a multiple of `Pixels`.
template <int Pixels>
TFLITE_OPS_PORTABLE int64_t finish_pixels(const Epilogue& e, const float* sums, int64_t stride, Range pixels,
                                          Range channels) {
  int64_t done = 0;
  for (; done + Pixels <= pixels.size(); done += Pixels) {
    for (int64_t channel = channels.begin; channel < channels.end; channel += kFloats) {
      const int lanes = static_cast<int>(lesser<int64_t>(channels.end - channel, kFloats));
      const float* from = sums + done * stride + (channel - channels.begin);
      finish_vector<Pixels>(e, from, stride, pixels.begin + done, channel, lanes);
    }
  }
  return done;
}

}  // namespace

void finish(const Epilogue& epilogue, const float* sums, int64_t stride, Range pixels, Range channels) {
  const Epilogue e = epilogue;  // A copy, which the stores cannot alias.
  const int64_t done = finish_pixels<kPixelsAtOnce>(e, sums, stride, pixels, channels);
  finish_pixels<1>(e, sums + done * stride, stride, {pixels.begin + done, pixels.end}, channels);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
