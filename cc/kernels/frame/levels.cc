// From a frame's columns to those of a model's input.
#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The weights of red, green and blue in grey (ITU-R BT.601).
constexpr float kLuma[3] = {0.299f, 0.587f, 0.114f};

template <int Sources, int Outputs>
void levels(const LevelRun& given) {
  const LevelRun run = given;  // The compiler knows that no store changes a copy.
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const FilterTaps taps = run.filter.taps[pixel];
    const float* weights = run.filter.weights + taps.weights;
    const float* column = column_at(run.source, taps.first);
    Floats sums[Sources] = {};
    for (ptrdiff_t tap = 0; tap < taps.count; ++tap) {
      TFLITE_OPS_UNROLL
      for (int channel = 0; channel < Sources; ++channel) {
        const ptrdiff_t offset = tap * run.source.pixel_step + channel * run.source.channel_step;
        sums[channel] += load<Floats>(column + offset) * weights[tap];
      }
    }
    if constexpr (Sources > Outputs) sums[0] = sums[0] * kLuma[0] + sums[1] * kLuma[1] + sums[2] * kLuma[2];
    TFLITE_OPS_UNROLL
    for (int channel = 0; channel < Outputs; ++channel) {
      Floats level = sums[channel % Sources];
      // Whole levels keep a flat area exactly flat, so that rounding does not decide a pool's ties.
      if (run.rounds_levels) level = __builtin_convertvector(nearest_integers(level), Floats);
      const Floats value = level * run.normalize[channel].scale + run.normalize[channel].bias;
      const Integers stored =
          run.to_integers ? nearest_integers(clamped(value, run.min, run.max)) : bit_cast<Integers>(value);
      store(run.outputs[channel] + pixel * run.output_step, stored);
    }
  }
}

}  // namespace

void make_levels(const LevelRun& run) {
  if (run.source.channels == 1) return run.output_channels == 1 ? levels<1, 1>(run) : levels<1, 3>(run);
  return run.output_channels == 1 ? levels<3, 1>(run) : levels<3, 3>(run);
}

void fill_columns(int32_t* columns, int64_t count, ptrdiff_t step, int32_t value) {
  for (int64_t n = 0; n < count; ++n) store(columns + n * step, splat<Integers>(value));
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
