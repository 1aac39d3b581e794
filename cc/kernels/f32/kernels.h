// The kernels of the float32 layers.
#pragma once

#include <cstddef>

#include "base/type.h"

namespace tflite_ops {

enum class PointwiseKind {
  kAddResidual,
  kClamp,      // Between `min` and `max`.
  kPrelu,      // With `factors` for slopes.
  kScale,      // Times `factors`.
  kShift,      // Plus `factors`.
  kHardSwish,  // Its gate stays between `min` and `max`. Were those constants, GCC would compare and select.
};

struct PointwiseOp {
  PointwiseKind kind;
  float min, max;
  const float* factors;  // By channel. Repeats, so that it can be read a tile past the last channel.
};

// Where a convolution's sums go, and what happens to them on the way.
struct Epilogue {
  float* output;
  int64_t output_stride;
  const float* residual;  // Or null.
  int64_t residual_stride;
  int64_t residual_channels;  // Later channels have no residual.
  const PointwiseOp *ops, *ops_end;
};

// Applies an epilogue to sums in memory, which can be read a vector past their end.
using FinishKernel = void(const Epilogue& epilogue, const float* sums, int64_t stride, Range pixels,
                          Range channels);

// Input values that lie side by side, for the first pixel of a run.
struct Segment {
  const float* input;
  int64_t stride;   // From one pixel of the run to the next.
  int32_t length;   // A multiple of the tile's fold. If depthwise, 1, 3 or 5 taps.
  int32_t weights;  // Where its weights start within a block.
};

// Memory that a later run will need, of which the kernel asks for a share with each pixel.
struct Prefetch {
  const float* first;
  int64_t stride;
};

// A run of output pixels that share their taps.
struct ConvRun {
  const Segment* segments;
  int64_t segment_count;
  int taps_per_stride;  // Of a depthwise segment: 1 or 2.
  int64_t pixels;
  Range channels;        // Starts on a block.
  const float* weights;  // The first channel's block: the bias, then one group of vectors per step.
  int64_t block_size;
  Epilogue epilogue;
  const Prefetch *prefetches, *prefetches_end;
};

using ConvKernel = void(const ConvRun& run);
// The kernel for the profile's tile of this number.
using ConvKernelFor = ConvKernel*(size_t tile);
// How many pixels that kernel takes at once, until too few are left.
using TilePixelsFor = int(size_t tile);

// A value of an unpooled row that is not zero.
struct SparseEntry {
  float value;
  int32_t weights;  // Where its channel's weights start.
};

// One kernel row of a convolution over a sparse row, added to `sums`.
struct SparseRun {
  const SparseEntry* entries;
  const int32_t* starts;  // The first entry of each input pixel, and the end.
  int64_t input_width, output_width, pad;
  const float* weights;  // [input][tap, last first][output]
  float* sums;
};

struct SparseTile {
  int vectors;  // Of output channels.
  void (*run)(const SparseRun& run);
};

// The widest tile of at most `vectors` for 3, 5 or 7 taps.
using SparseTileFor = SparseTile(int64_t taps, int64_t vectors);

// Some channels of one unpooled row, which windows two columns wide fill.
struct ListRun {
  static constexpr int64_t kMostChannels = 32;

  const float* values;
  const void* indices;
  int64_t windows, pixel_stride, channels;
  int64_t window_row;     // Which of the windows' rows it is.
  int64_t width;          // Of the unpooled row.
  int64_t weight_stride;  // From one channel to the next.
  int32_t* starts;
  SparseEntry* entries;
};

struct ListCounts {
  int32_t entries = 0;
  int64_t placed = 0;  // The indices that named a cell.
};

// Appends the row's entries to those counted so far.
using ListKernel = ListCounts(const ListRun& run, ListCounts counts);
using ListKernelFor = ListKernel*(Type indices);

// Winograd's transforms. ops/conv/winograd.h explains the words.
constexpr int kWinogradPoints = 4;

// One piece of the kernel, for one source and a strip of tiles.
struct ToPointsRun {
  const float* rows[kWinogradPoints];
  const float* zeros;  // A pixel of the padding.
  int64_t width, pixel_stride;
  int64_t channels;  // At least a vector.
  int64_t first_column, dilation, tile_step, tiles;
  float* terms;
  int64_t tile_stride;
  const int64_t* term_offsets;
};
using ToPointsKernel = void(const ToPointsRun& run);
// No taps stand for an axis that is not transformed.
using ToPointsKernelFor = ToPointsKernel*(int row_taps, int column_taps);
// Along an axis whose inputs come in equal pairs, this point is zero.
constexpr int kPointLostToDoubling = 2;

struct FromPointsRun {
  const float* products;  // Can be read a vector past their end.
  int64_t point_stride, tile_stride, tiles;
  int64_t columns;
  Range channels;
  Epilogue rows[2];  // The same twice, if only the first exists.
};
using FromPointsKernel = void(const FromPointsRun& run);
// Takes whether each axis is transformed, which at least one is.
using FromPointsKernelFor = FromPointsKernel*(bool rows, bool columns);

// Evaluates the weights of a 3x3 kernel at the points.
constexpr int kWinogradTaps = 9;
struct WeightsRun {
  const float* taps;  // [input][tap][output]
  int64_t inputs;
  int64_t outputs;  // Whole vectors.
  float* points;    // [point][input][output]
  int64_t point_stride;
};
using WeightsKernel = void(const WeightsRun& run);

// Turns rows into columns: value i of row r goes to `output[i * output_stride + r]`. A null row gives zeros.
struct ColumnsRun {
  const float* const* rows;
  int64_t width;  // The number of rows: whole vectors.
  int64_t length;
  float* output;
  int64_t output_stride;
};
using ColumnsKernel = void(const ColumnsRun& run);

using AddMultipleKernel = void(const float* values, float factor, float* sums, int64_t count);
// Writes each of `count` values `times` times.
using RepeatKernel = void(const float* values, int64_t count, int64_t times, float* output);
using AllFiniteKernel = bool(const float* values, int64_t count);

// It counts bytes, so that it serves any type. Strides are from one pixel to the next.
struct CopyRun {
  const char* input;
  int64_t input_stride;
  char* output;
  int64_t output_stride;
  int64_t pixels, bytes;
};
using CopyKernel = void(const CopyRun& run);

// What one output of a resize or an average is made of: `count` inputs from `first` on.
struct Blend {
  int64_t first, count;
  float weight;  // Of the second input, of at most two; in an average, of each.
};

// Inputs and outputs are `length` floats each: pixels, or whole rows. The outputs lie side by side.
struct ResampleRun {
  const float* input;
  int64_t input_stride;
  const Blend* blends;
  int64_t outputs;
  float* output;
  int64_t length;
};
using ResampleKernel = void(const ResampleRun& run);

enum class Arithmetic { kAdd, kMultiply };

struct ArithmeticRun {
  const float *first, *second;
  int64_t first_stride, second_stride;  // From one pixel to the next.
  float* output;
  int64_t pixels, channels;
  float min, max;
};
using ArithmeticKernel = void(const ArithmeticRun& run);
using ArithmeticKernelFor = ArithmeticKernel*(Arithmetic op, bool second_has_channels);

using LogisticKernel = void(const float* input, float* output, int64_t count);

struct SoftmaxRun {
  const float* input;
  float* output;
  int64_t pixels, channels;
  float beta;
  float* planes;  // Room for a vector for each channel.
};
using SoftmaxKernel = void(const SoftmaxRun& run);

using ArgMaxKernel = void(const float* scores, int64_t pixels, int64_t channels, void* classes);
// For int32 or int64.
using ArgMaxKernelFor = ArgMaxKernel*(Type classes);

struct F32Kernels {
  int lanes;
  ConvKernelFor* conv;
  TilePixelsFor* tile_pixels;
  FinishKernel* finish;
  SparseTileFor* sparse;
  ListKernelFor* list_values;
  ToPointsKernelFor* to_points;
  ToPointsKernel* doubled_to_points;  // Three inputs of each axis stand for four, and give the other points.
  FromPointsKernelFor* from_points;
  WeightsKernel* weights_to_points;
  ColumnsKernel* rows_to_columns;
  AddMultipleKernel* add_multiple;
  AllFiniteKernel* all_finite;
  RepeatKernel* repeat;
  CopyKernel* copy_pixels;
  ResampleKernel* interpolate;
  ResampleKernel* average;
  ArithmeticKernelFor* arithmetic;
  LogisticKernel* logistic;
  LogisticKernel* swish;  // x times its logistic.
  SoftmaxKernel* softmax;
  ArgMaxKernelFor* arg_max;
};

}  // namespace tflite_ops
