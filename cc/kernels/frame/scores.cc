// From the columns of a model's output to those of labels and alpha.
#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr float kOpaque = 255;
constexpr float kLog2E = 1.44269504f;
// Far past where alpha changes, and small enough for a sum of 2^16 such powers to stay finite.
constexpr float kLargestExponent = 40;

// 2^x to three digits, which is ample for 256 levels.
TFLITE_OPS_PORTABLE Floats power_of_two(Floats exponent) {
  constexpr float kLn2 = 1 / kLog2E;
  constexpr int kMantissaBits = 23;
  const Floats bounded = clamped(exponent, -kLargestExponent, kLargestExponent);
  const Floats shifted = bounded + kRounder;
  const Floats rest = bounded - (shifted - kRounder);
  const Floats series = 1 + rest * (kLn2 + rest * (kLn2 * kLn2 / 2 + rest * (kLn2 * kLn2 * kLn2 / 6)));
  // The lowest bits of `shifted` are the exponent's whole part.
  return bit_cast<Floats>(bit_cast<Words>(series) + (bit_cast<Words>(shifted) << kMantissaBits));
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

// As integers these keep their order, and NaN is above infinity.
TFLITE_OPS_PORTABLE Words magnitude_bits(Floats values) { return bit_cast<Words>(values) << 1; }

TFLITE_OPS_PORTABLE bool differ(Integers a, Integers b) {
#ifdef __AVX512F__
  return _mm512_cmpneq_epi32_mask(bit_cast<__m512i>(a), bit_cast<__m512i>(b));
#else
  return any(a ^ b);
#endif
}

// The first class with the highest score, or whether a lone score passes the threshold.
template <class Scores>
TFLITE_OPS_PORTABLE Integers winner(const ScoreRun& run, Scores scores) {
  Floats best = scores(0);
  if (run.source.channels == 1) return (real(run, best) > run.threshold) & 1;
  Integers label = {};
  Integers rival = {};
  for (int64_t channel = 1; channel < run.source.channels; ++channel) {
    const Floats score = scores(channel);
    rival += 1;
    label = score > best ? rival : label;
    best = higher(score, best);
  }
  return label;
}

// Finds each source pixel's winners, and numbers the stretches of pixels over which they stay the same.
// Fails on NaN.
TFLITE_OPS_PORTABLE bool find_stretches(const ScoreRun& run) {
  Integers previous = {};
  Integers is_nan = {};
  int32_t stretch = 0;
  for (int64_t n = 0; n < run.source.pixels.end - run.source.pixels.begin; ++n) {
    const float* column = run.source.data + n * run.source.pixel_step;
    Words magnitudes = {};
    const Integers label = winner(run, [&](int64_t channel) {
      const Floats score = load<Floats>(column + channel * run.source.channel_step);
      magnitudes = higher(magnitude_bits(score), magnitudes);
      return score;
    });
    is_nan |= magnitudes > magnitude_bits(splat<Floats>(__builtin_inff()));
    stretch += differ(label, previous);
    run.stretches[n] = stretch;
    store(run.winners + n * kFloats, label);
    previous = label;
  }
  return !any(is_nan);
}

// For a model that has chosen the labels itself. Its filter has one tap for each pixel.
template <class Map>
TFLITE_OPS_PORTABLE Scored map_labels(const ScoreRun& run, Map map) {
  const float end = static_cast<float>(run.classes) - 0.5f;
  Integers is_class = splat<Integers>(-1);
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const Floats label = real(run, load<Floats>(column_at(run.source, run.filter.taps[pixel].first)));
    is_class &= (label > -0.5f) & (label < end);
    store(run.output + pixel * kFloats, map(nearest_integers(label)));
  }
  return any(~is_class) ? Scored::kRefused : Scored::kColumns;
}

// The probability of not being class 0.
TFLITE_OPS_PORTABLE Floats foreground(const ScoreRun& run, const Scaled& scores) {
  const Floats first = scores(0);
  const bool is_lone = run.source.channels == 1;
  if (run.meaning == Meaning::kProbabilities) return is_lone ? real(run, first) : 1 - real(run, first);
  Floats odds = is_lone ? power_of_two(real(run, first) * kLog2E) : Floats{};
  const float to_exponent = run.scale * kLog2E;
  for (int64_t channel = 1; channel < run.source.channels; ++channel) {
    odds += power_of_two((scores(channel) - first) * to_exponent);
  }
  return odds / (1 + odds);
}

}  // namespace

Scored make_labels(const ScoreRun& given) {
  const ScoreRun run = given;  // The compiler knows that no store changes a copy.
  if (run.meaning == Meaning::kLabels) return map_labels(run, [](Integers label) { return label; });
  if (!find_stretches(run)) return Scored::kRefused;
  // Most tiles of a mask lie within one object.
  const bool is_one_stretch =
      run.stretches[0] == run.stretches[run.source.pixels.end - run.source.pixels.begin - 1];
  if (is_one_stretch && !differ(load<Integers>(run.winners), splat<Integers>(run.winners[0]))) {
    run.output[0] = run.winners[0];
    return Scored::kUniform;
  }
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const FilterTaps taps = run.filter.taps[pixel];
    const int64_t first = taps.first - run.source.pixels.begin;
    // Scaling is a convex mix, so a class that wins at every tap wins between them.
    const bool is_settled = run.stretches[first] == run.stretches[first + taps.count - 1];
    const Integers label =
        is_settled ? load<Integers>(run.winners + first * kFloats) : winner(run, Scaled(run, taps));
    store(run.output + pixel * kFloats, label);
  }
  return Scored::kColumns;
}

Scored make_alpha(const ScoreRun& given) {
  const ScoreRun run = given;
  if (run.meaning == Meaning::kLabels) {
    return map_labels(run, [](Integers label) -> Integers { return label != 0; });
  }
  if (!find_stretches(run)) return Scored::kRefused;
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const Floats probability = foreground(run, Scaled(run, run.filter.taps[pixel]));
    store(run.output + pixel * kFloats, nearest_integers(clamped(probability, 0, 1) * kOpaque));
  }
  return Scored::kColumns;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
