// The kernels that scale a frame into a model's input, and the model's output into a mask.
//
// Both scale across on a band of as many rows as a vector has floats. The band is turned on its side, so that
// each vector is a column with one lane for each row. The layout, the order of the channels and the ratio of
// the sizes are then only a matter of addresses.
#pragma once

#include <cstddef>

#include "base/type.h"

namespace tflite_ops {

// The source cells that one scaled cell is a mix of. No weight is zero, so an infinity stays where it is.
struct FilterTaps {
  int32_t first;
  int32_t count;
  int32_t weights;  // Where they start.
};

constexpr int kWeightBits = 22;

// Neighbouring scaled cells along one axis.
struct FilterRun {
  const FilterTaps* taps;
  const float* weights;
  const uint32_t* whole_weights;  // The same in fixed point.
  int64_t count;
};

// Makes the columns of one band. Its rows are mixes of source rows, as floats, in which signed bytes come out
// 128 too high. Or they are the source's own first rows, and then bytes stay integers.
struct BandRead {
  const uint8_t* source;  // The lowest address of row 0.
  ptrdiff_t row_stride;   // In bytes.
  int64_t row_length;     // In elements. Nothing past it is read.
  Range elements;
  FilterRun rows;  // At most a band. The lanes past its end repeat the last row.
  float* columns;  // Of `elements.begin`. A block of columns on either side is overwritten.
};
using BandKernel = void(const BandRead& read);

// A band on its side. Steps are in floats.
struct Columns {
  const float* data;  // Channel 0 of `pixels.begin`.
  Range pixels;
  int64_t channels;
  ptrdiff_t pixel_step;
  ptrdiff_t channel_step;
};

// Scales a frame's columns of one or three channels to columns of one or three.
struct AcrossRun {
  Columns source;
  FilterRun filter;
  int output_channels;
  int32_t* outputs[3];  // Levels as integers, or the bits of floats.
  ptrdiff_t output_step;
};

// Mixes one row from a ring of rows that are scaled across.
struct DownRun {
  const int32_t* ring;
  int64_t slots;  // A power of two.
  ptrdiff_t slot_step;
  int64_t first_slot;  // Of the first tap, before wrapping around.
  FilterRun filter;
  int64_t length;  // Whole blocks.
  bool adds;       // To what `levels` holds.
  float* levels;
};

// Mixes one row of bytes from others, and keeps the order of its elements.
struct ByteMix {
  const uint8_t* source;  // The lowest address of row 0.
  ptrdiff_t row_stride;
  int64_t length;
  FilterRun filter;
  uint8_t* target;
};

// For one type of frame.
struct LevelKernels {
  BandKernel* turn;
  void (*across)(const AcrossRun& run);
  void (*down)(const DownRun& run);
};

// Stores level * scale + bias. The three rows are readable up to the next whole vector.
struct RowStore {
  const float* levels;
  const float* scales;
  const float* biases;
  int64_t length;
  Type type;
  float min;  // Of an integer type.
  float max;
  uint8_t* target;
};

// What a model's output holds.
enum class Meaning { kLogits, kProbabilities, kLabels };

// Scales the columns of a model's output, and makes a column of labels or alpha for each pixel.
struct ScoreRun {
  Columns source;
  FilterRun filter;
  Meaning meaning;
  float zero;  // real = scale * (mixed - zero)
  float scale;
  float threshold;  // For one channel of scores, as a real value.
  int32_t classes;
  int32_t* winners;    // Room for a column for each source pixel,
  int32_t* stretches;  // and for a number for each.
  int32_t* output;
};

enum class Scored {
  kRefused,  // A score is NaN, or a label is no class.
  kColumns,
  kUniform,  // Only the first element of the output was written, and it stands for all.
};

// Turns columns back into rows, and narrows each lane to the size of an element.
struct RowWrite {
  const int32_t* columns;  // Readable up to the next whole vector of elements.
  int64_t length;
  int element_bytes;  // 1, 2 or 4.
  uint8_t* target;
  ptrdiff_t row_stride;
  int64_t rows;
};

struct FrameKernels {
  int band_rows;
  int block;                            // The elements that are read at a time.
  BandKernel* (*mixer_for)(Type type);  // Null for a type that is too rare to have one.
  LevelKernels (*levels_for)(Type type);
  void (*mix_bytes)(const ByteMix& mix);
  void (*store_row)(const RowStore& row);
  Scored (*labels)(const ScoreRun& run);
  Scored (*alpha)(const ScoreRun& run);
  void (*write_rows)(const RowWrite& write);
};

}  // namespace tflite_ops
