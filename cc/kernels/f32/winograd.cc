// The transforms around Winograd's products. ops/conv/winograd.h has the formulas.
#include "kernels/f32/build.h"
#include "kernels/f32/epilogue.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Turns a piece's inputs, which are `step` apart, into its terms.
template <int Taps, bool Doubled>
TFLITE_OPS_PORTABLE void to_terms(Floats* d, int step) {
  if constexpr (Taps == 1) {
    d[step] = d[0] - d[step];
  } else if constexpr (Taps == 2) {
    d[0] -= d[step];
    d[2 * step] = d[step] - d[2 * step];
    if constexpr (Doubled) d[step] += d[step];
  } else if constexpr (Taps == 3) {
    const Floats second = d[step];
    const Floats third = d[2 * step];
    d[0] -= third;
    d[step] = second + third;
    d[2 * step] = third - second;
    d[3 * step] = second - d[3 * step];
  }
}

// `pixel(row, column, channel)` gives the address of each input.
template <int RowTaps, int ColumnTaps, bool Doubled, class Pixel>
TFLITE_OPS_PORTABLE void tile_to_points(const ToPointsRun& run, float* terms, Pixel pixel) {
  constexpr int kRows = RowTaps + 1;
  constexpr int kColumns = ColumnTaps + 1;
  for (int64_t next = 0; next < run.channels; next += kFloats) {
    const int64_t channel = lesser(next, run.channels - kFloats);
    Floats d[kRows * kColumns];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kRows * kColumns; ++i)
      d[i] = load<Floats>(pixel(i / kColumns, i % kColumns, channel));
    TFLITE_OPS_UNROLL
    for (int x = 0; x < kColumns; ++x) to_terms<RowTaps, Doubled>(d + x, kColumns);
    TFLITE_OPS_UNROLL
    for (int y = 0; y < kRows; ++y) to_terms<ColumnTaps, Doubled>(d + y * kColumns, 1);
    float* first = pinned(terms + channel);
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kRows * kColumns; ++i) store(first + run.term_offsets[i], d[i]);
  }
}

template <int RowTaps, int ColumnTaps, bool Doubled = false>
void piece_to_points(const ToPointsRun& given) {
  const ToPointsRun run = given;  // A copy, which the stores cannot alias.
  const int64_t step = run.dilation * run.pixel_stride;
  for (int64_t tile = 0; tile < run.tiles; ++tile) {
    const int64_t left = run.first_column + tile * run.tile_step;
    const int64_t offset = left * run.pixel_stride;
    float* terms = run.terms + tile * run.tile_stride;
    const auto inside = [&](int y, int x, int64_t channel)
                            TFLITE_OPS_INLINE { return run.rows[y] + (offset + channel + x * step); };
    const auto anywhere = [&](int y, int x, int64_t channel) TFLITE_OPS_INLINE {
      const int64_t column = left + x * run.dilation;
      return column >= 0 && column < run.width ? inside(y, x, channel) : run.zeros;
    };
    if (left >= 0 && left + ColumnTaps * run.dilation < run.width) {
      tile_to_points<RowTaps, ColumnTaps, Doubled>(run, terms, inside);
    } else {
      tile_to_points<RowTaps, ColumnTaps, Doubled>(run, terms, anywhere);
    }
  }
}

// Leaves the outputs in the first two of the points, which are `step` apart.
template <int Points>
TFLITE_OPS_PORTABLE void to_outputs(Floats* m, int step) {
  if constexpr (Points > 1) {
    m[0] = m[0] + m[step] + m[2 * step];
    m[step] = m[step] - m[2 * step] - m[3 * step];
  }
}

template <int RowPoints, int ColumnPoints>
void tiles_from_points(const FromPointsRun& given) {
  const FromPointsRun run = given;
  constexpr int kColumns = ColumnPoints > 1 ? 2 : 1;
  constexpr int kOutputs = (RowPoints > 1 ? 2 : 1) * kColumns;
  const Epilogue& e = run.rows[0];
  for (int64_t tile = 0; tile < run.tiles; ++tile) {
    // An output beyond the edge takes the place of one before it, which is stored last and so wins.
    const int64_t left = tile * kColumns;
    const int64_t columns[] = {left, lesser(left + 1, run.columns - 1)};
    for (int64_t channel = run.channels.begin; channel < run.channels.end; channel += kFloats) {
      const float* products = run.products + tile * run.tile_stride + channel;
      Floats m[RowPoints * ColumnPoints];
      for_each_at<1>(m, products, run.point_stride,
                     [](Floats& point, const float* from) { point = load<Floats>(from); });
      TFLITE_OPS_UNROLL
      for (int x = 0; x < ColumnPoints; ++x) to_outputs<RowPoints>(m + x, ColumnPoints);
      TFLITE_OPS_UNROLL
      for (int y = 0; y < kOutputs / kColumns; ++y) to_outputs<ColumnPoints>(m + y * ColumnPoints, 1);
      Floats results[kOutputs];
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kOutputs; ++i) results[i] = m[i / kColumns * ColumnPoints + i % kColumns];

      const int lanes = static_cast<int>(lesser<int64_t>(run.channels.end - channel, kFloats));
      apply<1>(e, results, channel, [&]() TFLITE_OPS_INLINE {
        const int added = static_cast<int>(lesser<int64_t>(e.residual_channels - channel, lanes));
        if (added <= 0) return;
        TFLITE_OPS_UNROLL
        for (int i = 0; i < kOutputs; ++i) {
          const float* pixel = run.rows[i / kColumns].residual + columns[i % kColumns] * e.residual_stride;
          results[i] += load_first(pixel + channel, added);
        }
      });
      TFLITE_OPS_UNROLL
      for (int i = kOutputs - 1; i >= 0; --i)
        store_some(run.rows[i / kColumns].output + columns[i % kColumns] * e.output_stride + channel,
                   results[i], lanes);
    }
  }
}

// Turns the first three of four values, which are `step` apart, from taps into points.
TFLITE_OPS_PORTABLE void to_weights(Floats* g, int step) {
  const Floats ends = (g[0] + g[2 * step]) * 0.5f;
  g[3 * step] = g[2 * step];
  g[2 * step] = ends - g[step] * 0.5f;
  g[step] = ends + g[step] * 0.5f;
}

template <int RowTaps>
constexpr ToPointsKernel* kToPoints[] = {piece_to_points<RowTaps, 0>, piece_to_points<RowTaps, 1>,
                                         piece_to_points<RowTaps, 2>, piece_to_points<RowTaps, 3>};

}  // namespace

void weights_to_points(const WeightsRun& given) {
  const WeightsRun run = given;
  constexpr int kTaps = kWinogradPoints - 1;
  for (int64_t input = 0; input < run.inputs; ++input) {
    for (int64_t output = 0; output < run.outputs; output += kFloats) {
      const float* taps = run.taps + input * kWinogradTaps * run.outputs + output;
      Floats g[kWinogradPoints * kWinogradPoints];
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kWinogradTaps; ++i)
        g[i / kTaps * kWinogradPoints + i % kTaps] = load<Floats>(taps + i * run.outputs);
      TFLITE_OPS_UNROLL
      for (int x = 0; x < kTaps; ++x) to_weights(g + x, kWinogradPoints);
      TFLITE_OPS_UNROLL
      for (int y = 0; y < kWinogradPoints; ++y) to_weights(g + y * kWinogradPoints, 1);
      for_each_at<1>(g, run.points + input * run.outputs + output, run.point_stride,
                     [](Floats weight, float* to) { store(to, weight); });
    }
  }
}

ToPointsKernel* to_points(int row_taps, int column_taps) {
  constexpr ToPointsKernel* const* kByRows[] = {kToPoints<0>, kToPoints<1>, kToPoints<2>, kToPoints<3>};
  return kByRows[row_taps][column_taps];
}

void doubled_to_points(const ToPointsRun& run) { piece_to_points<2, 2, true>(run); }

FromPointsKernel* from_points(bool rows, bool columns) {
  if (!rows) return tiles_from_points<1, kWinogradPoints>;
  return columns ? tiles_from_points<kWinogradPoints, kWinogradPoints>
                 : tiles_from_points<kWinogradPoints, 1>;
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
