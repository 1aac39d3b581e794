// From a frame's columns to the rows of a model's input.
#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Pillow's arithmetic for bytes, to the last bit: a quantized network turns a level more or less here and
// there into a visibly different mask. It also keeps flat areas flat, so that no rounding decides a pool's
// tie.
struct WholeLevels {
  using Vector = Words;
  static constexpr uint32_t kStart = 1 << (kWeightBits - 1);

  [[gnu::always_inline]] static const uint32_t* weights(const FilterRun& filter) {
    return filter.whole_weights;
  }

  [[gnu::always_inline]] static Words finished(Words sum) {
    constexpr int32_t kWhite = 255;
    return bit_cast<Words>(lesser(bit_cast<Integers>(sum >> kWeightBits), splat<Integers>(kWhite)));
  }

  // ITU-R BT.601, in 16 bits.
  [[gnu::always_inline]] static Words grey(Words red, Words green, Words blue) {
    return (red * 19595 + green * 38470 + blue * 7471 + 0x8000) >> 16;
  }

  [[gnu::always_inline]] static Floats as_floats(Words levels) {
    return __builtin_convertvector(bit_cast<Integers>(levels), Floats);
  }
};

struct RealLevels {
  using Vector = Floats;
  static constexpr float kStart = 0;

  [[gnu::always_inline]] static const float* weights(const FilterRun& filter) { return filter.weights; }
  [[gnu::always_inline]] static Floats finished(Floats sum) { return sum; }
  [[gnu::always_inline]] static Floats as_floats(Floats levels) { return levels; }

  [[gnu::always_inline]] static Floats grey(Floats red, Floats green, Floats blue) {
    return red * 0.299f + green * 0.587f + blue * 0.114f;
  }
};

template <class Levels, int Sources, int Outputs>
void scale_pixels(const AcrossRun& given) {
  using Vector = typename Levels::Vector;
  constexpr int kSums = lesser(Sources, Outputs);
  const AcrossRun run = given;  // The compiler knows that no store changes a copy.
  for (int64_t pixel = 0; pixel < run.filter.count; ++pixel) {
    const FilterTaps taps = run.filter.taps[pixel];
    const auto* weights = Levels::weights(run.filter) + taps.weights;
    const float* column = column_at(run.source, taps.first);
    Vector sums[kSums];
    TFLITE_OPS_UNROLL
    for (Vector& sum : sums) sum = splat<Vector>(Levels::kStart);
    for (ptrdiff_t tap = 0; tap < taps.count; ++tap) {
      const auto level = [&](int channel) {
        return load<Vector>(column + tap * run.source.pixel_step + channel * run.source.channel_step);
      };
      TFLITE_OPS_UNROLL
      for (int n = 0; n < kSums; ++n) {
        sums[n] += (Sources > Outputs ? Levels::grey(level(0), level(1), level(2)) : level(n)) * weights[tap];
      }
    }
    TFLITE_OPS_UNROLL
    for (int n = 0; n < Outputs; ++n) {
      store(run.outputs[n] + pixel * run.output_step, bit_cast<Integers>(Levels::finished(sums[n % kSums])));
    }
  }
}

template <class Levels>
void scale_across(const AcrossRun& run) {
  const bool to_grey = run.output_channels == 1;
  if (run.source.channels == 1)
    return to_grey ? scale_pixels<Levels, 1, 1>(run) : scale_pixels<Levels, 1, 3>(run);
  return to_grey ? scale_pixels<Levels, 3, 1>(run) : scale_pixels<Levels, 3, 3>(run);
}

template <class Levels>
void scale_down(const DownRun& given) {
  using Vector = typename Levels::Vector;
  const DownRun run = given;
  const FilterTaps taps = *run.filter.taps;
  const auto* weights = Levels::weights(run.filter) + taps.weights;
  for (int64_t start = 0; start < run.length; start += kBlock) {
    Vector sums[kParts];
    TFLITE_OPS_UNROLL
    for (Vector& sum : sums) sum = splat<Vector>(Levels::kStart);
    for (ptrdiff_t tap = 0; tap < taps.count; ++tap) {
      const int32_t* block = run.ring + ((run.first_slot + tap) & (run.slots - 1)) * run.slot_step + start;
      TFLITE_OPS_UNROLL
      for (int part = 0; part < kParts; ++part)
        sums[part] += load<Vector>(block + part * kFloats) * weights[tap];
    }
    TFLITE_OPS_UNROLL
    for (int part = 0; part < kParts; ++part) {
      float* levels = run.levels + start + part * kFloats;
      const Floats scaled = Levels::as_floats(Levels::finished(sums[part]));
      store(levels, run.adds ? load<Floats>(levels) + scaled : scaled);
    }
  }
}

// Each place within a lane is summed on its own, and put back where it was.
TFLITE_OPS_PORTABLE void mix_vector_of_bytes(const ByteMix& mix, int64_t start, size_t bytes) {
  const FilterTaps taps = *mix.filter.taps;
  Words sums[kParts];
  TFLITE_OPS_UNROLL
  for (Words& sum : sums) sum = splat<Words>(WholeLevels::kStart);
  for (ptrdiff_t tap = 0; tap < taps.count; ++tap) {
    Words words = {};
    __builtin_memcpy(&words, mix.source + (taps.first + tap) * mix.row_stride + start, bytes);
    const uint32_t weight = mix.filter.whole_weights[taps.weights + tap];
    TFLITE_OPS_UNROLL
    for (int place = 0; place < kParts; ++place) sums[place] += (words >> 8 * place & 0xff) * weight;
  }
  Words mixed = {};
  TFLITE_OPS_UNROLL
  for (int place = 0; place < kParts; ++place) mixed |= WholeLevels::finished(sums[place]) << 8 * place;
  __builtin_memcpy(mix.target + start, &mixed, bytes);
}

template <class T>
void store_elements(const RowStore& given) {
  const RowStore row = given;
  const auto elements = [&](int64_t start) {
    const Floats values = load<Floats>(row.levels + start) * load<Floats>(row.scales + start) +
                          load<Floats>(row.biases + start);
    if constexpr (std::is_same_v<T, float>) {
      return values;
    } else {
      return convert<T>(nearest_integers(clamped(values, row.min, row.max)));
    }
  };
  int64_t start = 0;
  for (; start + kFloats <= row.length; start += kFloats) {
    const auto vector = elements(start);
    __builtin_memcpy(row.target + start * sizeof(T), &vector, sizeof vector);
  }
  if (start == row.length) return;
  const auto rest = elements(start);
  __builtin_memcpy(row.target + start * sizeof(T), &rest, (row.length - start) * sizeof(T));
}

}  // namespace

LevelKernels levels_for(Type type) {
  if (type == Type::kUint8) return {turn_bytes, scale_across<WholeLevels>, scale_down<WholeLevels>};
  return {turn_floats, scale_across<RealLevels>, scale_down<RealLevels>};
}

void mix_bytes(const ByteMix& given) {
  const ByteMix mix = given;
  if (mix.length < kVectorBytes) return mix_vector_of_bytes(mix, 0, mix.length);
  for (int64_t start = 0; start < mix.length; start += kVectorBytes) {
    mix_vector_of_bytes(mix, lesser(start, mix.length - kVectorBytes), kVectorBytes);
  }
}

void store_row(const RowStore& row) {
  if (row.type == Type::kFloat32) return store_elements<float>(row);
  if (size_of(row.type) == 1) return store_elements<int8_t>(row);
  if (size_of(row.type) == 2) return store_elements<int16_t>(row);
  store_elements<int32_t>(row);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
