// From the columns of a model's output to those of labels and alpha.
#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr float kOpaque = 255;
// Far past where alpha changes, and small enough for a sum of 2^16 such powers to stay finite.
constexpr float kLargestExponent = 30;

// Good to five digits, which is ample for 256 levels.
TFLITE_OPS_PORTABLE Floats exponential(Floats values) {
  constexpr float kLog2E = 1.44269504f;
  constexpr float kLn2 = 0.69314718f;
  constexpr int kMantissaBits = 23;
  constexpr int kExponentBias = 127;
  const Floats bounded = clamped(values, -kLargestExponent, kLargestExponent);
  const Integers doublings = nearest_integers(bounded * kLog2E);
  const Floats rest = bounded - __builtin_convertvector(doublings, Floats) * kLn2;
  const Floats series = 1 + rest * (1 + rest * (1.f / 2 + rest * (1.f / 6 + rest * (1.f / 24))));
  return series * bit_cast<Floats>((doublings + kExponentBias) << kMantissaBits);
}

TFLITE_OPS_PORTABLE Floats real(const ScoreRun& run, Floats mixed) { return (mixed - run.zero) * run.scale; }

// The scores of one scaled pixel, by channel.
class Scaled {
 public:
  [[gnu::always_inline]] Scaled(const ScoreRun& run, FilterTaps taps)
      : source_(run.source),
        column_(column_at(run.source, taps.first)),
        weights_(run.filter.weights + taps.weights),
        count_(taps.count) {}

  [[gnu::always_inline]] Floats operator()(int64_t channel) const {
    const float* column = column_ + channel * source_.channel_step;
    Floats sum = load<Floats>(column) * weights_[0];
    // Nearly every pixel of an enlarged picture has two taps.
    if (count_ == 2) return sum + load<Floats>(column + source_.pixel_step) * weights_[1];
    for (ptrdiff_t tap = 1; tap < count_; ++tap) {
      sum += load<Floats>(column + tap * source_.pixel_step) * weights_[tap];
    }
    return sum;
  }

 private:
  const Columns& source_;
  const float* column_;
  const float* weights_;
  ptrdiff_t count_;
};

// The first class with the highest score, or whether a lone score passes the threshold.
template <class Scores>
TFLITE_OPS_PORTABLE Integers winner(const ScoreRun& run, Scores scores) {
  Floats best = scores(0);
  if (run.source.channels == 1) return (real(run, best) > run.threshold) & 1;
  Integers label = {};
  for (int32_t channel = 1; channel < run.source.channels; ++channel) {
    const Floats score = scores(channel);
    label = score > best ? splat<Integers>(channel) : label;
    best = score > best ? score : best;
  }
  return label;
}

TFLITE_OPS_PORTABLE bool holds_nan(const Columns& source) {
  Integers found = {};
  for (int64_t pixel = source.pixels.begin; pixel < source.pixels.end; ++pixel) {
    for (int64_t channel = 0; channel < source.channels; ++channel) {
      const Floats score = load<Floats>(column_at(source, pixel) + channel * source.channel_step);
      found |= score != score;
    }
  }
  return any(found);
}

// Finds each source pixel's winners, and numbers the stretches of pixels over which they stay the same.
TFLITE_OPS_PORTABLE void find_stretches(const ScoreRun& run) {
  Integers previous = {};
  int32_t stretch = 0;
  for (int64_t n = 0; n < run.source.pixels.end - run.source.pixels.begin; ++n) {
    const float* column = run.source.data + n * run.source.pixel_step;
    const Integers label = winner(
        run, [&](int64_t channel) { return load<Floats>(column + channel * run.source.channel_step); });
    stretch += any(label ^ previous);
    run.stretches[n] = stretch;
    store(run.winners + n * kFloats, label);
    previous = label;
  }
}

// For a model that has chosen the labels itself. Its filter has one tap for each pixel.
template <class Map>
TFLITE_OPS_PORTABLE bool map_labels(const ScoreRun& run, Map map) {
  const float end = static_cast<float>(run.classes) - 0.5f;
  Integers is_class = splat<Integers>(-1);
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const Floats label = real(run, load<Floats>(column_at(run.source, run.filter.taps[pixel].first)));
    is_class &= (label > -0.5f) & (label < end);
    store(run.output + pixel * kFloats, map(nearest_integers(label)));
  }
  return !any(~is_class);
}

// The probability of not being class 0.
TFLITE_OPS_PORTABLE Floats foreground(const ScoreRun& run, const Scaled& scores) {
  const Floats first = real(run, scores(0));
  if (run.meaning == Meaning::kProbabilities) return run.source.channels == 1 ? first : 1 - first;
  Floats odds = run.source.channels == 1 ? exponential(first) : Floats{};
  for (int64_t channel = 1; channel < run.source.channels; ++channel) {
    odds += exponential(real(run, scores(channel)) - first);
  }
  return odds / (1 + odds);
}

}  // namespace

bool make_labels(const ScoreRun& given) {
  const ScoreRun run = given;  // The compiler knows that no store changes a copy.
  if (run.meaning == Meaning::kLabels) return map_labels(run, [](Integers label) { return label; });
  find_stretches(run);
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const FilterTaps taps = run.filter.taps[pixel];
    const int64_t first = taps.first - run.source.pixels.begin;
    // Scaling is a convex mix, so a class that wins at every tap wins between them.
    const bool is_settled = run.stretches[first] == run.stretches[first + taps.count - 1];
    const Integers label =
        is_settled ? load<Integers>(run.winners + first * kFloats) : winner(run, Scaled(run, taps));
    store(run.output + pixel * kFloats, label);
  }
  return !holds_nan(run.source);
}

bool make_alpha(const ScoreRun& given) {
  const ScoreRun run = given;
  if (run.meaning == Meaning::kLabels) {
    return map_labels(run, [](Integers label) -> Integers { return label != 0; });
  }
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const Floats probability = foreground(run, Scaled(run, run.filter.taps[pixel]));
    store(run.output + pixel * kFloats, nearest_integers(clamped(probability, 0, 1) * kOpaque));
  }
  return !holds_nan(run.source);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
