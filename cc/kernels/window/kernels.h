// The pool and unpool kernels, for every number type.
#pragma once

#include <cstddef>

#include "base/type.h"
#include "kernels/window/geometry.h"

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

// Where rows or pixels are short, the halves of a vector of this many floats serve different ones: twins.
// Half of a narrower vector is too little.
constexpr int kTwinLanes = 8;

// Indices are worked on in lanes as wide as the values, or as the stored indices if those are wider.
TFLITE_OPS_PORTABLE constexpr int lane_bytes(int value_bytes, int index_bytes) {
  return greater(value_bytes, lesser(index_bytes, 4));
}

// A pool fails if a window starts with NaN; an unpool if an index names no cell of its own window.
using WindowKernel = bool(const WindowRun& run);
// Null for float indices beside values of another type, which no exporter writes.
using WindowKernelFor = WindowKernel*(Type values, Type indices);

// Rows of 3x3 windows at a stride of 2 in one image, whose pixels fill at least a vector. Each makes the two
// rows of the output that start at its origin, and a row after the last makes the one that is left.
struct BlockRun {
  WindowData data;
  const Geometry* geometry;
  int64_t image;
  Range rows;
  int32_t fill;
};

// Fails if an index names no cell of its own window.
using BlockKernel = bool(const BlockRun& run);
// Null for types that are too rare.
using BlockKernelFor = BlockKernel*(Type values, Type indices);

constexpr int kFlatStep = 16;
constexpr int kPaceBits = 16;  // Of `fill_goal` and `fill_pace`, after the point.

// A stretch of values with flat indices. If its value number `n` has index `i`, that names element
// `first_cell + i * scale + starts[n % cycle]` of the output.
struct FlatRun {
  WindowData data;
  uint32_t first_value, first_cell;
  uint32_t index_count, scale;
  const uint32_t* starts;  // It goes on for `kFlatStep` entries after the cycle,
  uint32_t cycle;          // which is at least that long.
  uint32_t cells;          // Of the output.
  // It fills the output just ahead of the values: from `filled` up to a goal that grows with each value.
  uint32_t filled;
  int64_t fill_goal, fill_pace;
  int32_t fill;
};

// Writes `kFlatStep` values at a time, until an index is bad or names a cell that is not yet filled. Returns
// where it stopped, which is at once if there are fewer values than that.
using FlatKernel = int64_t(FlatRun& run, Range elements);
// Null for sums of other types than float32.
using FlatKernelFor = FlatKernel*(Type values, Type indices, bool sums);

// Where rows or pixels are too short for vectors, each lane picks its cells out of whole vectors of the
// input.
constexpr int kPickLanes = 16;

// For each lane, one cell of its window: which lane of a pair of vectors holds it, and its index.
struct alignas(kPickLanes * sizeof(int32_t)) Picks {
  int32_t lanes[kPickLanes], codes[kPickLanes];
};

// Where some windows lie, or how far they lie from others: in elements, and in indices.
struct Place {
  int64_t full, pooled, code;
};

TFLITE_OPS_PORTABLE Place operator+(Place a, Place b) {
  return {a.full + b.full, a.pooled + b.pooled, a.code + b.code};
}

struct Repeat {
  int64_t count = 1;
  Place step{};
};

// Up to a vector of neighbouring float32 results, and others that lie at regular steps from those. For each
// line, which is a row of the window or all of it, it loads a pair of vectors and picks `taps` times from
// them.
struct PickRun {
  WindowData data;
  int lines, taps, lanes;
  const int64_t* loads;
  const Picks* picks;
  Place start;
  Repeat outer, inner;
  bool prefetches;  // It helps only with an input from memory.
  float index_bias;
};

// Fails if a window starts with NaN.
using PickKernel = bool(const PickRun& run);
// Null where the processor has no quick way to pick.
using PickKernelFor = PickKernel*(Type indices, int lines, int taps);

// The float32 windows that strips serve. Their stride within a plane is 2.
enum class StripWindow { k2x2, k3x3, k2x2x2 };

// The same rows of windows in some slices of one channel. Where a row is narrower than a vector, that reads
// past it, and spills wrong results into the rows that follow.
struct StripRun {
  WindowData data;
  Place start;
  Repeat slices, rows;
  Place twin;           // Half a vector may serve the slices that lie this far on.
  Place line, layer;    // From a cell of a window to the one below it, and to the one behind it.
  int64_t last_line;    // Of a slice, in elements from its first window's origin.
  int64_t width;        // In windows.
  int64_t column_code;  // From one window's origin to the next's.
  int64_t ahead;        // It prefetches this many elements after what it reads.
  bool pads_left, pads_right, pads_top;  // By one cell. It reads the cells before and after a padded row.
  float index_bias;
};

// May fail if it reads NaN, or infinities of both signs.
using StripKernel = bool(const StripRun& run);
// Null where there is no such form.
using StripKernelFor = StripKernel*(Type indices, StripWindow window, bool twins);

// Clamps some of an array's elements between the two values of their type at `bounds`. NaN stays.
using ClampKernel = void(void* data, Range elements, const void* bounds);
using ClampKernelFor = ClampKernel*(Type values);

// `output` gets `columns` rows.
using TransposeKernel = void(const void* input, int64_t rows, int64_t columns, void* output);
using TransposeKernelFor = TransposeKernel*(Type elements);

struct WindowKernels {
  int vector_bytes;
  WindowKernelFor *pool, *unpool;
  WindowKernelFor* pool_twin_pixels;  // For groups of up to half a vector. It gives null where there is none.
  BlockKernelFor* unpool_by_blocks;
  FlatKernelFor* scatter_flat;
  PickKernelFor* pool_by_picks;
  StripKernelFor* pool_by_strips;
  ClampKernelFor* clamp;
  TransposeKernelFor* transpose;
};

}  // namespace tflite_ops
