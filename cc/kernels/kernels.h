// The kernels' interface. Their sources are compiled once per instruction set, each into its own namespace.
// Kernels see only pointers, counts and strides; they neither allocate nor throw.
#pragma once

#include <cstddef>

#include "base/type.h"
#include "kernels/frame/frame_kernels.h"

namespace tflite_ops {

// The three tensors of a pool or an unpool. Each op writes only its own outputs.
struct WindowData {
  void* full;
  void* pooled;
  void* indices;
};

struct Tap {
  ptrdiff_t offset;  // In elements, from the window's origin.
  int32_t code;      // Its index, less the origin's.
};

// How an unpool writes a window's cells.
enum class Writes {
  kPlain,
  kStream,  // Past the cache.
  kMerge,   // Some over what earlier windows left there. Only for groups of at least a vector.
};

// `groups` times `lanes` neighbouring pooled elements whose windows have the same taps. A group is a
// pixel's channels or, where there is one channel, a stretch of a row.
struct WindowRun {
  WindowData data;
  const Tap* taps;
  int tap_count;
  int merged_taps;  // How many of the first taps lie on cells that earlier windows have written.
  int64_t groups, lanes;
  int lane_step;              // The distance between the windows of neighbouring lanes: 1 or 2.
  ptrdiff_t full, full_step;  // The first group's origin, and the distance to the next group's.
  ptrdiff_t pooled, pooled_step;
  int64_t code, code_step, lane_code_step;  // The first origin's index, and its growth by group and by lane.
  float index_bias;                         // Added to the float indices that a pool writes.
  int32_t fill;                             // What an unpool writes to empty cells.
  Writes writes;
};

// Indices are worked on in lanes as wide as the values, or as the stored indices if those are wider.
TFLITE_OPS_PORTABLE constexpr int lane_bytes(int value_bytes, int index_bytes) {
  return greater(value_bytes, lesser(index_bytes, 4));
}

// Where a convolution's sums go, and what happens to them on the way: first the residual, then the
// slopes or the clamp.
struct Epilogue {
  float* output;
  int64_t output_stride;
  const float* residual;  // Or null.
  int64_t residual_stride;
  int64_t residual_channels;  // Later channels have no residual.
  const float* slopes;        // Or null. Repeats, so that it can be read a vector past the last channel.
  bool clamps;
  float min, max;
};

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

// One shape of the convolution kernel. A block is `vectors` vectors wide. With a fold above 1, that many
// neighbouring lanes work on neighbouring inputs for the same output, which keeps narrow layers' lanes full.
struct ConvTile {
  static constexpr int kDepthwise = 0;  // A fold in which each lane reads its own channel.
  int fold, vectors;
  void (*run)(const ConvRun& run);
};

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

// A pool fails if a window starts with NaN; an unpool if an index names no cell of its own window.
using WindowKernel = bool(const WindowRun& run);
// Null for float indices beside values of another type, which no exporter writes.
using WindowKernelFor = WindowKernel*(Type values, Type indices);
// Applies an epilogue to sums in memory, which can be read a vector past their end.
using FinishKernel = void(const Epilogue& epilogue, const float* sums, int64_t stride, Range pixels,
                          Range channels);
// The widest tile of at most `vectors` for 3, 5 or 7 taps.
using SparseTileFor = SparseTile(int64_t taps, int64_t vectors);

// Each output row is a sum of multiples of the input rows. All are `length` long, at least a vector.
using MixKernel = void(const float* const* inputs, float* const* outputs, int64_t length);

// Winograd's transforms for a kernel of this many rows; see winograd.h.
struct WinogradKernels {
  MixKernel *to_points, *from_points;
};
using WinogradKernelsFor = WinogradKernels(int64_t taps);

struct Kernels {
  const char* name;
  int vector_bytes;
  WindowKernelFor *pool, *unpool;
  const ConvTile* tiles;  // Ends with a null `run`.
  FinishKernel* finish;
  SparseTileFor* sparse;
  WinogradKernelsFor* winograd;
  const FrameKernels* frame;
};

// The widest kernels that this processor runs and TFLITE_OPS_ISA allows.
const Kernels& best_kernels();

// Whether TFLITE_OPS_ISA rules out wider kernels that this processor runs.
bool kernels_are_held_back();

// The widest of those with vectors of at most `vector_bytes`, or else the narrowest.
const Kernels& kernels_within(int64_t vector_bytes);

// The names that TFLITE_OPS_ISA may take on this processor, narrowest first and separated by spaces.
const char* supported_isas();

}  // namespace tflite_ops
