// The direct convolution kernel. It also serves depthwise, transposed and elementwise layers.
#include "kernels/isa.h"
#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// `Count` vectors, of which each `PerPixel` start again at `channel`.
template <int PerPixel, int Count>
TFLITE_OPS_PORTABLE void activate(Floats (&sums)[Count], const Epilogue& e, int64_t channel) {
  if (e.slopes) {
    TFLITE_OPS_UNROLL
    for (int v = 0; v < PerPixel; ++v) {
      const Floats slope = load<Floats>(e.slopes + channel + v * kFloats);
      TFLITE_OPS_UNROLL
      for (int i = v; i < Count; i += PerPixel) {
        sums[i] = bit_cast<Vec<int32_t>>(sums[i]) < 0 ? sums[i] * slope : sums[i];
      }
    }
  } else if (e.clamps) {
    const Floats min = splat<Floats>(e.min), max = splat<Floats>(e.max);
    TFLITE_OPS_UNROLL
    for (Floats& sum : sums) sum = lesser(greater(sum, min), max);
  }
}

// Calls `visit(vector, its address)`, where each `PerPixel` vectors start `stride` after the last ones.
template <int PerPixel, int Count, class T, class Visit>
TFLITE_OPS_PORTABLE void for_each_at(Floats (&vectors)[Count], T* first, int64_t stride, Visit visit) {
  TFLITE_OPS_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (i > 0 && i % PerPixel == 0) first = pinned(first + stride);
    visit(vectors[i], first + i % PerPixel * kFloats);
  }
}

// The epilogue for up to a vector of channels in each of a few pixels.
template <int Pixels>
TFLITE_OPS_PORTABLE void finish_pixels(const Epilogue& e, const float* sums, int64_t stride, int64_t pixel,
                                       int64_t channel, int lanes) {
  Floats results[Pixels];
  for_each_at<1>(results, sums, stride,
                 [](Floats& result, const float* from) { result = load<Floats>(from); });
  if (const int added = static_cast<int>(lesser<int64_t>(e.residual_channels - channel, lanes)); added > 0) {
    for_each_at<1>(results, e.residual + pixel * e.residual_stride + channel, e.residual_stride,
                   [added](Floats& result, const float* from) { result += load_first(from, added); });
  }
  activate<1>(results, e, channel);
  float* output = e.output + pixel * e.output_stride + channel;
  if (lanes == kFloats) {
    for_each_at<1>(results, output, e.output_stride, [](Floats result, float* to) { store(to, result); });
  } else {
    for_each_at<1>(results, output, e.output_stride,
                   [lanes](Floats result, float* to) { store_first(to, result, lanes); });
  }
}

template <int Fold, int Vectors, int Pixels>
struct Tile {
  static constexpr int kFold = greater(Fold, 1);
  static constexpr int kWidth = Vectors * kFloats / kFold;  // In channels.
  static constexpr int kSums = Pixels * Vectors;
  static constexpr int kResults = (kSums + kFold - 1) / kFold;

  [[gnu::always_inline]] static void compute(const ConvRun& run, const float* block, int64_t pixel,
                                             int64_t channel) {
    Floats sums[kSums];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = load<Floats>(block + i % Vectors * kFloats);
    for (const Segment* segment = run.segments; segment != run.segments + run.segment_count; ++segment) {
      const ptrdiff_t stride = static_cast<ptrdiff_t>(segment->stride);
      const float *input = segment->input + pixel * stride, *weights = block + segment->weights;
      if constexpr (Fold == ConvTile::kDepthwise) {
        step(sums, input + channel, stride, weights);
      } else {
        const float* end = input + segment->length;
        do {
          step(sums, input, stride, weights);
          input += Fold, weights += Vectors * kFloats;
        } while (input != end);
      }
    }
    Floats results[kResults];
    unfold<kFold>(sums, results);
    write(results, run, pixel, channel);
  }

  [[gnu::always_inline]] static void step(Floats (&sums)[kSums], const float* input, ptrdiff_t stride,
                                          const float* weights) {
    Floats weight[Vectors];
    TFLITE_OPS_UNROLL
    for (int v = 0; v < Vectors; ++v) weight[v] = load<Floats>(weights + v * kFloats);
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i) {
      const float* from = input + i / Vectors * stride;
      const Floats x =
          Fold == ConvTile::kDepthwise ? load<Floats>(from + i % Vectors * kFloats) : broadcast<kFold>(from);
      sums[i] = multiply_add(x, weight[i % Vectors], sums[i]);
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
    return kWidth >= kFloats ||
           (kSums % kFold == 0 && e.output_stride == kWidth && (!adds || e.residual_stride == kWidth));
  }

  // Whether what a pixel's last vector has to spare lands on pixels that this run has yet to write.
  [[gnu::always_inline]] static bool may_overrun(const ConvRun& run, int64_t pixel) {
    const int64_t stride = run.epilogue.output_stride, spare = kWidth - stride;
    return kWidth >= kFloats && run.channels.begin == 0 && run.channels.end == stride && spare >= 0 &&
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
    constexpr int kPerPixel = greater(kWidth / kFloats, 1);
    const auto step = [](int64_t pixel_stride) { return kWidth < kFloats ? kFloats : pixel_stride; };
    if (adds) {
      for_each_at<kPerPixel>(results, e.residual + pixel * e.residual_stride + channel,
                             step(e.residual_stride),
                             [](Floats& result, const float* from) { result += load<Floats>(from); });
    }
    activate<kPerPixel>(results, e, channel);
    for_each_at<kPerPixel>(results, e.output + pixel * e.output_stride + channel, step(e.output_stride),
                           [](Floats result, float* to) { store(to, result); });
  }

  // Computes whole tiles from `pixel` on, and returns the first pixel left over.
  [[gnu::noinline]] static int64_t sweep(const ConvRun& run, int64_t pixel) {
    for (; pixel + Pixels <= run.pixels; pixel += Pixels) {
      const float* block = run.weights;
      for (int64_t channel = run.channels.begin; channel < run.channels.end; channel += kWidth) {
        compute(run, block, pixel, channel);
        block += run.block_size;
      }
    }
    return pixel;
  }
};

template <int Fold, int Vectors>
void convolve(const ConvRun& run) {
  // As many sums as the registers hold, but no more pixels than there are registers to address.
  constexpr int kPixels = lesser((kRegisters - Vectors - 1) / Vectors / 2 * 2, 8);
  int64_t pixel = Tile<Fold, Vectors, kPixels>::sweep(run, 0);
  if (run.pixels - pixel >= 4) pixel = Tile<Fold, Vectors, 4>::sweep(run, pixel);
  if (run.pixels - pixel >= 2) pixel = Tile<Fold, Vectors, 2>::sweep(run, pixel);
  if (run.pixels - pixel >= 1) Tile<Fold, Vectors, 1>::sweep(run, pixel);
}

template <int Fold, int Vectors>
constexpr ConvTile kTile = {Fold, Vectors, convolve<Fold, Vectors>};

}  // namespace

const ConvTile kTiles[] = {
    kTile<ConvTile::kDepthwise, 1>,
    kTile<ConvTile::kDepthwise, 2>,
    kTile<1, 1>,
    kTile<1, 2>,
    kTile<1, 3>,
    kTile<2, 1>,
    kTile<2, 2>,
    kTile<4, 1>,
    kTile<4, 2>,
#if TFLITE_OPS_VECTOR_BYTES == 64
    kTile<8, 1>,
    kTile<8, 2>,
#endif
#if TFLITE_OPS_VECTOR_BYTES == 64 || defined(__aarch64__)
    kTile<1, 4>,
#endif
    {},
};

void finish(const Epilogue& epilogue, const float* sums, int64_t stride, Range pixels, Range channels) {
  const Epilogue e = epilogue;
  int64_t pixel = pixels.begin;
  const auto finish_by = [&](auto count) {
    for (; pixel + count <= pixels.end; pixel += count, sums += count * stride) {
      for (int64_t channel = channels.begin; channel < channels.end; channel += kFloats) {
        const int lanes = static_cast<int>(lesser<int64_t>(channels.end - channel, kFloats));
        finish_pixels<count>(e, sums + (channel - channels.begin), stride, pixel, channel, lanes);
      }
    }
  };
  finish_by(std::integral_constant<int, 6>{}), finish_by(std::integral_constant<int, 1>{});
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
