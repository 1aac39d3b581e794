// The convolution kernel, which also serves elementwise layers, and the family's table.
#include "kernels/i8/build.h"
#include "kernels/i8/epilogue.h"
#include "kernels/i8/products.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

template <class Products>
constexpr int kStepBytes = Products::kParts * sizeof(typename Products::Weights);

static_assert(I8ConvForm::kMostVectors * kLanes <= kMostBlockLanes);

template <class Products, int Vectors, int Pixels>
struct Tile {
  using Weights = typename Products::Weights;
  static constexpr int kSums = Pixels * Vectors;

  [[gnu::always_inline]] static void compute(const I8ConvRun& run, int64_t pixel) {
    const auto head = [block = run.weights](BlockHead row, int i) TFLITE_OPS_INLINE {
      return read<Sums>(block + (row * Vectors + i % Vectors) * sizeof(Sums));
    };
    const char* weights = run.weights + kHeadRows * Vectors * sizeof(Sums);
    Sums sums[kSums];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = head(kBiases, i);
    const auto spacing =
        std::is_same_v<Products, SharedProducts> ? kSharedInputs : static_cast<ptrdiff_t>(run.spacing);
    for (const Piece* piece = run.pieces; piece != run.pieces_end; ++piece) {
      const Line& line = run.lines[piece->line];
      const auto stride = static_cast<ptrdiff_t>(line.stride);
      const uint8_t* input = line.input + (pixel * stride + piece->offset);
      const char* end = weights + piece->steps * (Vectors * kStepBytes<Products>);
      do {
        step(sums, input, stride, weights);
        input += spacing;
        weights += Vectors * kStepBytes<Products>;
      } while (weights != end);
    }
    if (run.is_steep) [[unlikely]] {
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kSums; ++i)
        sums[i] =
            lesser(greater(sums[i], -head(kSteepLimits, i)), head(kSteepLimits, i)) * head(kSteepFactors, i);
    }
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSums; ++i) sums[i] = requantize(sums[i], head(kMultipliers, i));
    TileEpilogue<Vectors, Pixels>(sums).finish(run, pixel);
  }

  [[gnu::always_inline]] static void step(Sums (&sums)[kSums], const uint8_t* input, ptrdiff_t stride,
                                          const char* weights) {
    Weights weight[Vectors * Products::kParts];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Vectors * Products::kParts; ++i)
      weight[i] = read<Weights>(weights + i * sizeof(Weights));
    Products::template add<Vectors, Pixels>(sums, {input, stride}, weight);
  }

  // Computes whole tiles from `pixel` on, and returns the first pixel left over.
  [[gnu::noinline]] static int64_t sweep(const I8ConvRun& run, int64_t pixel) {
    for (; pixel + Pixels <= run.pixels.end; pixel += Pixels) compute(run, pixel);
    return pixel;
  }
};

template <class Products, int Vectors>
void convolve(const I8ConvRun& run) {
  constexpr int kPixels = Products::template kPixels<Vectors>;
  int64_t pixel = Tile<Products, Vectors, kPixels>::sweep(run, run.pixels.begin);
  if constexpr (kPixels > 8) {
    if (run.pixels.end - pixel >= 8) pixel = Tile<Products, Vectors, 8>::sweep(run, pixel);
  }
  if (run.pixels.end - pixel >= 4) pixel = Tile<Products, Vectors, 4>::sweep(run, pixel);
  if (run.pixels.end - pixel >= 2) pixel = Tile<Products, Vectors, 2>::sweep(run, pixel);
  if (run.pixels.end - pixel >= 1) Tile<Products, Vectors, 1>::sweep(run, pixel);
}

// Narrow vectors go in pairs, whose levels fill a word. Sixteen registers hold two vectors of a block.
template <class Products, int Vectors>
constexpr I8ConvKernel* kernel_if_useful() {
  if constexpr ((Vectors % 2 == 0 || kLanes >= 8) && (Vectors <= 2 || kRegisters > 16)) {
    return convolve<Products, Vectors>;
  } else {
    return nullptr;
  }
}

template <class Products, int Inputs>
void pack_step(const int16_t* weights, char* packed) {
  using Weight = typename Products::Weight;
  Weight placed[kStepBytes<Products> / sizeof(Weight)] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int input = 0; input < Inputs; ++input)
      placed[Products::place(lane, input)] = static_cast<Weight>(weights[lane * Inputs + input]);
  }
  __builtin_memcpy(packed, placed, sizeof placed);
}

template <class Products, int Inputs>
constexpr I8ConvForm kForm = {
    .kernels = {nullptr, kernel_if_useful<Products, 1>(), kernel_if_useful<Products, 2>(),
                kernel_if_useful<Products, 3>(), kernel_if_useful<Products, 4>()},
    .cost = Products::kCost,
    .largest_weight = Products::kLargestWeight,
    .step_bytes = kStepBytes<Products>,
    .pack_step = pack_step<Products, Inputs>};

}  // namespace

extern constexpr I8Kernels kI8Kernels = {
    .levels = std::is_signed_v<Level> ? Type::kInt8 : Type::kUint8,
    .lanes = kLanes,
    .shared = kForm<SharedProducts, kSharedInputs>,
    .own = kForm<OwnProducts, 1>,
    .pack_multiplier = packed_multiplier,
    .quantize = quantize,
    .dequantize = dequantize,
    .flip = flip,
    .look_up = look_up,
    .arg_max = arg_max_of_levels,
};

}  // namespace tflite_ops::TFLITE_OPS_ISA
