// The direct convolution kernel. It also serves depthwise, transposed and elementwise layers.
#include <numeric>

#include "kernels/f32/build.h"
#include "kernels/f32/epilogue.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// The addresses of a tile's input pixels. One for each would not fit the registers, so neighbours share a
// base.
template <int Pixels>
class Inputs {
 public:
  [[gnu::always_inline]] Inputs(const float* first, ptrdiff_t stride) : stride_(stride) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kBases; ++i) bases_[i] = first + i * kShared * stride;
  }

  [[gnu::always_inline]] const float* operator[](int pixel) const {
    return bases_[pixel / kShared] + pixel % kShared * stride_;
  }

  [[gnu::always_inline]] void advance(int floats) {
    TFLITE_OPS_UNROLL
    for (const float*& base : bases_) base = pinned(base + floats);
  }

 private:
  static constexpr int kShared = kMultipliesByLane ? 1 : Pixels <= 6 ? Pixels : 4;
  static constexpr int kBases = (Pixels + kShared - 1) / kShared;
  const float* bases_[kBases];
  ptrdiff_t stride_;
};

template <int Count>
TFLITE_OPS_PORTABLE void load_each(Floats (&vectors)[Count], const float* from) {
  TFLITE_OPS_UNROLL
  for (int v = 0; v < Count; ++v) vectors[v] = load<Floats>(from + v * kFloats);
}

TFLITE_OPS_PORTABLE void prefetch(const ConvRun& run, int64_t pixel, int pixels) {
  constexpr int kLineFloats = 16;
  constexpr int kSecondLevel = 2;
  for (const Prefetch* ahead = run.prefetches; ahead != run.prefetches_end; ++ahead) {
    const float* first = ahead->first + pixel * ahead->stride;
    for (int64_t i = 0; i < pixels * ahead->stride; i += kLineFloats)
      __builtin_prefetch(first + i, 0, kSecondLevel);
  }
}

// Where one lane can multiply a vector, a tile loads a vector of each pixel's inputs for as many steps.
constexpr bool is_by_lanes(int fold) { return kMultipliesByLane && fold == 1; }

template <int Fold, int Vectors, int Pixels>
struct Tile {
  static constexpr int kFold = greater(Fold, 1);
  static constexpr int kWidth = Vectors * kFloats / kFold;  // In channels.
  static constexpr int kSums = Pixels * Vectors;
  static constexpr int kResults = (kSums + kFold - 1) / kFold;
  static constexpr bool kPixelsShareVectors = kWidth % kFloats != 0;
  // After this many results, the channels start again.
  static constexpr int kPeriod = kWidth / std::gcd(kWidth, kFloats);
  // The vectors of a pixel that a depthwise kernel row takes side by side.
  static constexpr int kTogether = lesser(Vectors, kAbreast);

  [[gnu::always_inline]] static void compute(const ConvRun& run, const float* block, int64_t pixel,
                                             int64_t channel) {
    Floats sums[kSums];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = load<Floats>(block + i % Vectors * kFloats);
    if constexpr (Fold == TileShape::kDepthwise) {
      add_taps(sums, run, block, pixel, channel);
    } else {
      add_products(sums, run, block, pixel);
    }
    Floats results[kResults];
    unfold<kFold>(sums, results);
    write(results, run, pixel, channel);
  }

  [[gnu::always_inline]] static void add_products(Floats (&sums)[kSums], const ConvRun& run,
                                                  const float* block, int64_t pixel) {
    for (const Segment* segment = run.segments; segment != run.segments + run.segment_count; ++segment) {
      const ptrdiff_t stride = static_cast<ptrdiff_t>(segment->stride);
      const float* input = segment->input + pixel * stride;
      const float* weights = block + segment->weights;
      Inputs<Pixels> inputs(input, stride);
      const float* end = input + segment->length;
      if constexpr (is_by_lanes(Fold)) {
        for (int left = segment->length / kFloats; left > 0; --left) {
          steps_by_lanes(sums, inputs, weights);
          inputs.advance(kFloats);
          weights += kFloats * Vectors * kFloats;
        }
        if (segment->length % kFloats == 0) continue;
      }
      do {
        step(sums, inputs, weights);
        inputs.advance(Fold);
        weights = pinned(weights + Vectors * kFloats);
      } while (inputs[0] != end);
    }
  }

  [[gnu::always_inline]] static void step(Floats (&sums)[kSums], const Inputs<Pixels>& inputs,
                                          const float* weights) {
    Floats weight[Vectors];
    load_each(weight, weights);
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i)
      sums[i] = multiply_add(broadcast<kFold>(inputs[i / Vectors]), weight[i % Vectors], sums[i]);
  }

  [[gnu::always_inline]] static void steps_by_lanes(Floats (&sums)[kSums], const Inputs<Pixels>& inputs,
                                                    const float* weights) {
    Floats input[Pixels];
    TFLITE_OPS_UNROLL
    for (int p = 0; p < Pixels; ++p) input[p] = load<Floats>(inputs[p]);
    TFLITE_OPS_UNROLL
    for (int turn = 0; turn < kFloats * Vectors; ++turn) {
      const Floats weight = load<Floats>(weights + turn * kFloats);
      TFLITE_OPS_UNROLL
      for (int p = 0; p < Pixels; ++p) {
        Floats& sum = sums[p * Vectors + turn % Vectors];
        sum = multiply_add_lane(weight, input[p], turn / Vectors, sum);
      }
    }
  }

  // The segments of a depthwise run all have as many taps, and the same stride.
  [[gnu::always_inline]] static void add_taps(Floats (&sums)[kSums], const ConvRun& run, const float* block,
                                              int64_t pixel, int64_t channel) {
    if (run.segment_count == 0) return;
    const int taps = run.segments->length;
    const int64_t first = pixel * run.segments->stride + channel;
    if (taps == 1) return add_rows<1, 1>(sums, run, block, first);
    if (run.taps_per_stride == 1)
      return taps == 3 ? add_rows<3, 1>(sums, run, block, first) : add_rows<5, 1>(sums, run, block, first);
    taps == 3 ? add_rows<3, 2>(sums, run, block, first) : add_rows<5, 2>(sums, run, block, first);
  }

  template <int Taps, int Step>
  [[gnu::always_inline]] static void add_rows(Floats (&sums)[kSums], const ConvRun& run, const float* block,
                                              int64_t first) {
    const ptrdiff_t spacing = static_cast<ptrdiff_t>(run.segments->stride >> (Step - 1));
    const Segment* segment = run.segments;
    do {
      slide<Taps, Step>(sums, segment->input + first, spacing, block + segment->weights);
    } while (++segment != run.segments + run.segment_count);
  }

  // A depthwise kernel row whose outputs are `Step` taps apart. Each input is read once for them all.
  template <int Taps, int Step>
  [[gnu::always_inline]] static void slide(Floats (&sums)[kSums], const float* input, ptrdiff_t spacing,
                                           const float* weights) {
    constexpr int kColumns = (Pixels - 1) * Step + Taps;
    constexpr int kAhead = kAbreast > 1;  // Columns that are loaded before they are needed.
    TFLITE_OPS_UNROLL
    for (int first = 0; first < Vectors; first += kTogether) {
      Floats weight[Taps][kTogether];
      TFLITE_OPS_UNROLL
      for (int tap = 0; tap < Taps; ++tap)
        load_each(weight[tap], weights + (tap * Vectors + first) * kFloats);
      const float* from = input + first * kFloats;
      Floats inputs[kColumns][kTogether];
      TFLITE_OPS_UNROLL
      for (int column = -kAhead; column < kColumns; ++column) {
        if (const int next = column + kAhead; next < kColumns) {
          if (next > 0) from = pinned(from + spacing);
          load_each(inputs[next], from);
          TFLITE_OPS_UNROLL
          for (Floats& vector : inputs[next]) vector = in_order(Taps > 1 ? held(vector) : vector);
        }
        TFLITE_OPS_UNROLL
        for (int tap = 0; tap < Taps; ++tap) {
          const int pixel = (column - tap) / Step;
          if (column < tap || (column - tap) % Step != 0 || pixel >= Pixels) continue;
          TFLITE_OPS_UNROLL
          for (int v = 0; v < kTogether; ++v)
            accumulate(sums[pixel * Vectors + first + v], inputs[column][v], weight[tap][v]);
        }
      }
    }
  }

  // Adds up the lanes that share an output, which leaves the results pixel after pixel with no gaps.
  template <int Left, int Count>
  [[gnu::always_inline]] static void unfold(const Floats (&sums)[Count], Floats (&results)[kResults]) {
    if constexpr (Left == 1) {
      TFLITE_OPS_UNROLL
      for (int i = 0; i < Count; ++i) results[i] = sums[i];
    } else {
      Floats halved[(Count + 1) / 2];
      TFLITE_OPS_UNROLL
      for (int i = 0; i < Count; i += 2) halved[i / 2] = add_pairs(sums[i], sums[lesser(i + 1, Count - 1)]);
      unfold<Left / 2>(halved, results);
    }
  }

  // Whether the results are whole vectors in memory too.
  [[gnu::always_inline]] static bool fills_vectors(const ConvRun& run, int64_t channel, bool adds) {
    const Epilogue& e = run.epilogue;
    if (channel + kWidth > (adds ? lesser(run.channels.end, e.residual_channels) : run.channels.end))
      return false;
    return !kPixelsShareVectors ||
           (kSums % kFold == 0 && e.output_stride == kWidth && (!adds || e.residual_stride == kWidth));
  }

  // Whether what a pixel's last vector has to spare lands on pixels that this run has yet to write. That
  // is only right because tiles, and the stores within one, go from left to right.
  [[gnu::always_inline]] static bool may_overrun(const ConvRun& run, int64_t pixel) {
    const int64_t stride = run.epilogue.output_stride;
    const int64_t spare = kWidth - stride;
    return !kPixelsShareVectors && run.channels.begin == 0 && run.channels.end == stride && spare >= 0 &&
           spare < kFloats && spare <= (run.pixels - pixel - Pixels) * stride;
  }

  [[gnu::always_inline]] static void write(Floats (&results)[kResults], const ConvRun& run, int64_t pixel,
                                           int64_t channel) {
    const Epilogue& e = run.epilogue;
    const bool adds = channel < e.residual_channels;
    if (!fills_vectors(run, channel, adds) && (adds || !may_overrun(run, pixel))) {
      float spilled[(kResults + 1) * kFloats];
      TFLITE_OPS_UNROLL
      for (int i = 0; i <= kResults; ++i) store(spilled + i * kFloats, results[lesser(i, kResults - 1)]);
      return finish(e, spilled, kWidth, {pixel, pixel + Pixels},
                    {channel, lesser(channel + kWidth, run.channels.end)});
    }
    const auto step = [](int64_t pixel_stride) {
      return kPixelsShareVectors ? kPeriod * kFloats : pixel_stride;
    };
    apply<kPeriod>(e, results, channel, [&]() TFLITE_OPS_INLINE {
      if (!adds) return;
      for_each_at<kPeriod>(results, e.residual + pixel * e.residual_stride + channel, step(e.residual_stride),
                           [](Floats& result, const float* from) { result += load<Floats>(from); });
    });
    for_each_at<kPeriod>(results, e.output + pixel * e.output_stride + channel, step(e.output_stride),
                         [](Floats result, float* to) { store(to, result); });
  }

  // Computes whole tiles from `pixel` on, and returns the first pixel left over.
  [[gnu::noinline]] static int64_t sweep(const ConvRun& run, int64_t pixel) {
    for (; pixel + Pixels <= run.pixels; pixel += Pixels) {
      prefetch(run, pixel, Pixels);
      const float* block = run.weights;
      for (int64_t channel = run.channels.begin; channel < run.channels.end; channel += kWidth) {
        compute(run, block, pixel, channel);
        block += run.block_size;
      }
    }
    return pixel;
  }
};

// Takes what is left of the run in ever smaller tiles.
template <int Fold, int Vectors, int Pixels>
TFLITE_OPS_PORTABLE void sweep_from(const ConvRun& run, int64_t pixel) {
  if (run.pixels - pixel >= Pixels) pixel = Tile<Fold, Vectors, Pixels>::sweep(run, pixel);
  constexpr int kNextPixels = TileShape{Fold, Vectors}.pixels_after(Pixels);
  if constexpr (kNextPixels > 0) sweep_from<Fold, Vectors, kNextPixels>(run, pixel);
}

// As many sums as the registers hold beside the weights and one input or, by lanes, beside two vectors of
// weights and an input for each pixel.
constexpr int pixels_of(TileShape shape) {
  const int weights = shape.fold == TileShape::kDepthwise ? 3 : shape.vectors;
  const int room = is_by_lanes(shape.fold) ? (kRegisters - 2) / (shape.vectors + 1)
                                           : (kRegisters - weights - 1) / shape.vectors;
  const int fitting = lesser(room, kProfile.most_pixels);
  const int multiple = fitting > 8 ? 4 : 2;
  return fitting / multiple * multiple;
}

template <int Fold, int Vectors>
void convolve(const ConvRun& run) {
  sweep_from<Fold, Vectors, pixels_of({Fold, Vectors})>(run, 0);
}

template <size_t First>
ConvKernel* kernel_from(size_t tile) {
  if constexpr (First == Profile::kMostTiles || kProfile.tiles[First].vectors == 0) {
    return nullptr;
  } else {
    constexpr TileShape kShape = kProfile.tiles[First];
    return tile == First ? convolve<kShape.fold, kShape.vectors> : kernel_from<First + 1>(tile);
  }
}

}  // namespace

ConvKernel* conv(size_t tile) { return kernel_from<0>(tile); }

int tile_pixels(size_t tile) { return pixels_of(kProfile.tiles[tile]); }

}  // namespace tflite_ops::TFLITE_OPS_ISA
