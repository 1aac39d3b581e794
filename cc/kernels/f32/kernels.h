// The kernels of the float32 layers.
#pragma once

#include <cstddef>

#include "base/type.h"

namespace tflite_ops {

enum class PointwiseKind {
  kAddResidual,
  kClamp,  // Between `min` and `max`.
  kPrelu,  // With `factors` for slopes.
};

struct PointwiseOp {
  PointwiseKind kind;
  float min, max;
  const float* factors;  // By channel. Repeats, so that it can be read a vector past the last channel.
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
  int32_t length;   // A multiple of the tile's fold.
  int32_t weights;  // Where its weights start within a block.
};

// A run of output pixels that share their taps.
struct ConvRun {
  const Segment* segments;
  int64_t segment_count;
  int64_t pixels;
  Range channels;        // Starts on a block.
  const float* weights;  // The first channel's block: the bias, then one group of vectors per step.
  int64_t block_size;
  Epilogue epilogue;
};

using ConvKernel = void(const ConvRun& run);
// The kernel for the profile's tile of this number.
using ConvKernelFor = ConvKernel*(size_t tile);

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

// Each output row is a sum of multiples of the input rows. All are `length` long, at least a vector.
using MixKernel = void(const float* const* inputs, float* const* outputs, int64_t length);

// Winograd's transforms for a kernel of this many rows; see winograd.h.
struct WinogradKernels {
  MixKernel *to_points, *from_points;
};
using WinogradKernelsFor = WinogradKernels(int64_t taps);

// Strides are from one pixel to the next.
struct CopyRun {
  const float* input;
  int64_t input_stride;
  float* output;
  int64_t output_stride;
  int64_t pixels, channels;
};
using CopyKernel = void(const CopyRun& run);

struct F32Kernels {
  int lanes;
  ConvKernelFor* conv;
  FinishKernel* finish;
  SparseTileFor* sparse;
  ListKernelFor* list_values;
  WinogradKernelsFor* winograd;
  CopyKernel* copy_pixels;
};

}  // namespace tflite_ops
