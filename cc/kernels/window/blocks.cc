// Unpools 3x3 windows of stride 2 without writing any cell twice. The block of 2x2 cells at a window's origin
// takes its values from that window and from the three before it: to the left, above, and both.
#include "kernels/window/build.h"
#include "kernels/window/codes.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr int kSide = 3;
constexpr int kStride = 2;

// With fewer lanes, the scatter is as quick.
constexpr int kLeastLanes = 8;

// Where a block lies on one axis, which has one more block than it has windows.
struct Span {
  [[gnu::always_inline]] Span(const Axis& axis, int64_t block)
      : first(block * kStride - axis.pad),
        windows{greater<int64_t>(block - 1, 0), lesser(block, axis.pooled - 1)} {
    const Range covered = {0, lesser(axis.full, axis.pooled * kStride - axis.pad + 1)};
    for (int i = 0; i < 2; ++i) {
      is_real[i] = covered.contains(first + i);
      behind[i] = (block - windows[i]) * kStride;
    }
    reach = {greater(-behind[1], -first), lesser(kSide - behind[1], axis.full - first)};
  }

  int64_t first;       // Of its two cells,
  bool is_real[2];     // and whether it writes each.
  int64_t windows[2];  // The earlier and the later. At an end of the axis, the one that exists serves twice.
  int64_t behind[2];   // How far their origins lie before `first`.
  Range reach;         // The later one's real cells, counted from `first`.
};

// With `CountsChannels`, an index counts through the channels too.
template <class T, class I, bool CountsChannels>
class Blocks {
 public:
  explicit Blocks(const BlockRun& run)
      : run_(run),
        g_(*run.geometry),
        across_(g_.window_index ? 1 : g_.pixel_step),
        down_(g_.window_index ? kSide : g_.x.full * g_.pixel_step),
        image_code_(flat_index(g_, run.image, 0, 0)) {}

  bool unpool() const {
    Range inner = inner_windows(g_.x);
    inner.begin = greater<int64_t>(inner.begin, 1);
    for (int64_t row = run_.rows.begin; row < run_.rows.end; ++row) {
      const Span y(g_.y, row);
      for (int64_t column = 0, count; column <= g_.x.pooled; column += count) {
        count = inner.contains(column) ? inner.end - column : 1;
        const Span x(g_.x, column);
        // The last block on an axis has no window of its own to check.
        const bool is_idle =
            (row == g_.y.pooled && !y.is_real[0]) || (column == g_.x.pooled && !x.is_real[0]);
        if (!is_idle && !unpool_alike(y, x, count)) return false;
      }
    }
    return true;
  }

 private:
  using Codes = CodesFor<T, I>;
  using Steps = Wrapping<Codes>;
  static constexpr int kLanes = kLanesOf<Codes>;

  [[gnu::always_inline]] static Steps least(Steps a, Steps b) { return a < b ? a : b; }

  [[gnu::always_inline]] Steps code_of(int64_t y, int64_t x) const {
    return splat<Steps>(y * down_ + x * across_);
  }

  // Serves `count` blocks of a row, from the one at `x` on.
  [[gnu::always_inline]] bool unpool_alike(const Span& y, const Span& x, int64_t count) const {
    const auto channels = static_cast<ptrdiff_t>(g_.channels);
    // Only one-byte and two-byte values have a fill.
    const Codes fills = splat<Codes>(sizeof(T) <= 2 ? static_cast<T>(run_.fill) : 0);
    const Steps lanes = CountsChannels ? generate<Steps>([](int i) { return i; }) : Steps{};
    const Steps cell_codes[] = {Steps{}, code_of(0, 1), code_of(1, 0), code_of(1, 1)};
    const Steps origin_step = g_.window_index ? Steps{} : code_of(0, kStride);

    // For each window, the index that names the block's first cell.
    Steps origins[4];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < 4; ++i) {
      origins[i] = g_.window_index ? code_of(y.behind[i / 2], x.behind[i % 2])
                                   : splat<Steps>(image_code_) + code_of(y.first, x.first) + lanes;
    }
    // A good index of the last window lies a little after one of these.
    Steps line_starts[kSide];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kSide; ++i)
      line_starts[i] = code_of(lesser(y.reach.begin + i, y.reach.end - 1), x.reach.begin);
    const Steps middle = code_of(0, lesser<int64_t>(x.reach.size() - 1, 1));
    const Steps last = code_of(0, x.reach.size() - 1);
    Steps furthest{};

    // The two rows of windows and of cells.
    const T* values[2];
    const I* indices[2];
    T* output[2];
    unsigned real_cells = 0;
    TFLITE_OPS_UNROLL
    for (int i = 0; i < 2; ++i) {
      const int64_t source =
          ((run_.image * g_.y.pooled + y.windows[i]) * g_.x.pooled + x.windows[0]) * channels;
      const int64_t row = run_.image * g_.y.full + (y.is_real[i] ? y.first + i : 0);
      values[i] = pinned(static_cast<const T*>(run_.data.pooled) + source);
      indices[i] = pinned(static_cast<const I*>(run_.data.indices) + source);
      output[i] = pinned(static_cast<T*>(run_.data.full) + row * g_.x.full * channels);
      if (y.is_real[i]) real_cells |= (x.is_real[0] + 2u * x.is_real[1]) << 2 * i;
    }
    const auto beside = static_cast<ptrdiff_t>((x.windows[1] - x.windows[0]) * channels);
    auto spread = static_cast<ptrdiff_t>(x.first * channels);  // How much further on cells lie than values.
    for (ptrdiff_t pixel = 0; pixel < count * channels; pixel += channels) {
      // The last vector overlaps the one before it.
      const ptrdiff_t last_vector = pixel + channels - kLanes;
      for (ptrdiff_t at = pixel;; at = lesser(at + kLanes, last_vector)) {
        const Steps shift = splat<Steps>(CountsChannels ? at - pixel : 0);
        Codes cells[] = {fills, fills, fills, fills};
        Steps code;
        TFLITE_OPS_UNROLL
        for (int i = 0; i < 4; ++i) {
          const ptrdiff_t source = at + i % 2 * beside;
          code = bit_cast<Steps>(load_codes<Codes>(indices[i / 2] + source)) - origins[i] - shift;
          const Codes value = held(load<Codes>(values[i / 2] + source));
          // Only a later window reaches a block's second row or column.
          TFLITE_OPS_UNROLL
          for (int cell = 0; cell < 4; ++cell) {
            if ((cell & i) == cell) cells[cell] = held(code == cell_codes[cell] ? value : cells[cell]);
          }
        }
        TFLITE_OPS_UNROLL
        for (int cell = 0; cell < 4; ++cell) {
          if (real_cells >> cell & 1)
            store(output[cell / 2] + (at + spread + cell % 2 * channels), cells[cell]);
        }
        Steps along = least(least(code - line_starts[0], code - line_starts[1]), code - line_starts[2]);
        if constexpr (CountsChannels) along = least(least(along, along - middle), along - last);
        furthest = maximum(along, furthest);
        if (at == last_vector) break;
      }
      spread += channels;
      TFLITE_OPS_UNROLL
      for (Steps& origin : origins) origin += origin_step;
    }
    return !any(furthest > (CountsChannels ? Steps{} : last));
  }

  const BlockRun run_;
  const Geometry g_;  // A copy, which the stores cannot alias.
  const int64_t across_, down_, image_code_;
};

template <class T, class I>
bool unpool_blocks(const BlockRun& run) {
  if constexpr (sizeof(I) > 1) {
    if (run.geometry->channel_step != 0) return Blocks<T, I, true>(run).unpool();
  }
  return Blocks<T, I, false>(run).unpool();
}

}  // namespace

BlockKernel* unpool_by_blocks(Type values, Type indices) {
  return with_storage_type(values, [indices](auto value) {
    using T = decltype(value);
    return with_index_type(indices, [](auto index) -> BlockKernel* {
      using I = decltype(index);
      // Narrow values beside wide indices, and the widest values, are too rare to add to the library's size.
      if constexpr (kLanesOf<CodesFor<T, I>> >= kLeastLanes &&
                    (sizeof(T) == 4 || (sizeof(T) < 4 && sizeof(I) == 1))) {
        return unpool_blocks<T, I>;
      } else {
        return nullptr;
      }
    });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
