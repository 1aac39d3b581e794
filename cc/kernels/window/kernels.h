// The pool and unpool kernels, for every number type.
#pragma once

#include <cstddef>

#include "base/type.h"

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
  bool is_3x3_stride_2;  // In two dimensions, with no dilation.
};

// Indices are worked on in lanes as wide as the values, or as the stored indices if those are wider.
TFLITE_OPS_PORTABLE constexpr int lane_bytes(int value_bytes, int index_bytes) {
  return greater(value_bytes, lesser(index_bytes, 4));
}

// A pool fails if a window starts with NaN; an unpool if an index names no cell of its own window.
using WindowKernel = bool(const WindowRun& run);
// Null for float indices beside values of another type, which no exporter writes.
using WindowKernelFor = WindowKernel*(Type values, Type indices);

// Clamps some of an array's elements between the two values of their type at `bounds`. NaN stays.
using ClampKernel = void(void* data, Range elements, const void* bounds);
using ClampKernelFor = ClampKernel*(Type values);

// `output` gets `columns` rows.
using TransposeKernel = void(const void* input, int64_t rows, int64_t columns, void* output);
using TransposeKernelFor = TransposeKernel*(Type elements);

struct WindowKernels {
  int vector_bytes;
  WindowKernelFor *pool, *unpool;
  ClampKernelFor* clamp;
  TransposeKernelFor* transpose;
};

}  // namespace tflite_ops
