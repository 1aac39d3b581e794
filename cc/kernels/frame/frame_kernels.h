// The kernels that scale a frame into a model's input, and the model's output into a mask.
//
// Both work on a band of as many scaled rows as a vector has floats. The source's rows are mixed first, and
// the band is then turned on its side, so that each vector is a column with one lane for each row. From
// there on the layout, the order of the channels and the ratio of the sizes are only a matter of addresses.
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

// Neighbouring scaled cells along one axis.
struct FilterRun {
  const FilterTaps* taps;
  const float* weights;
  int64_t count;
};

// One band's rows, as mixes of source rows. Signed bytes come out 128 too high.
struct RowMix {
  const uint8_t* source;  // The lowest address of row 0.
  ptrdiff_t row_stride;   // In bytes.
  int64_t row_length;     // In elements. Nothing past it is read.
  Range elements;
  FilterRun rows;  // At most a band. The lanes past its end repeat the last row.
  float* columns;  // Of `elements.begin`. Four times a band's rows on either side are overwritten.
};
using RowMixer = void(const RowMix& mix);

// A band on its side. Steps are in floats.
struct Columns {
  const float* data;  // Channel 0 of `pixels.begin`.
  Range pixels;
  int64_t channels;
  ptrdiff_t pixel_step;
  ptrdiff_t channel_step;
};

struct Affine {
  float scale;
  float bias;
};

// Scales a frame's columns of one or three channels, and makes one or three channels of input from them.
struct LevelRun {
  Columns source;
  FilterRun filter;
  bool rounds_levels;
  int output_channels;
  Affine normalize[3];
  bool to_integers;
  float min, max;       // Of the integers.
  int32_t* outputs[3];  // Columns of integers, or of the bits of floats.
  ptrdiff_t output_step;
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
  RowMixer* (*mixer_for)(Type type);  // Null for a type that is too rare to have one.
  void (*levels)(const LevelRun& run);
  void (*fill)(int32_t* columns, int64_t count, ptrdiff_t step, int32_t value);
  // These two fail on NaN, and on a label that is no class.
  bool (*labels)(const ScoreRun& run);
  bool (*alpha)(const ScoreRun& run);
  void (*write_rows)(const RowWrite& write);
};

}  // namespace tflite_ops
