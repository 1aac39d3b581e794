// The kernels on quantized tensors. A level is a stored byte, and a count is a level less its zero point.
#pragma once

#include "base/type.h"

namespace tflite_ops {

// How the lanes of a convolution's sums find their inputs in one step.
enum class Reading {
  kShared,  // All read the same kSharedInputs levels.
  kOwn,     // Each reads one level, and the next lane the next, as in a depthwise convolution.
};
constexpr int kSharedInputs = 4;
constexpr int kMostBlockLanes = 64;

// An input row, for the first pixel of a run.
struct Line {
  const uint8_t* input;
  int64_t stride;  // From one pixel of the run to the next.
};

// Steps along one line, which lie the run's `spacing` apart.
struct Piece {
  int32_t line, steps;
  int64_t offset;
};

struct CountRange {
  int16_t min, max;
};

// A layer on counts, in 16 bits. Factors have 15 fractional bits, so counts are first shifted left.
struct CountOp {
  static constexpr int kMostShift = 7;  // Any count still fits.

  enum class Kind {
    kScale,        // Times `factors` or `factors_below_zero`, after `shift`.
    kShift,        // Times `factor`, plus `terms`, which leaves `shift` fractional bits to drop.
    kAddResidual,  // The same, with the residual's counts times `residual_factor` for terms.
  };
  Kind kind;
  CountRange input;  // What its input is clamped to.
  int shift;
  int16_t factor, residual_factor, residual_zero_point;
  const int16_t *factors, *factors_below_zero, *terms;  // By channel.
};

struct CountEpilogue {
  const CountOp *ops, *ops_end;
  CountRange output;
  bool clamps;  // Whether `output` is narrower than the levels' range.
  int16_t zero_point;
};

// What a block's weights start with: these for each of its lanes, one row after another.
enum BlockHead {
  kBiases,
  kMultipliers,  // From sums to counts, as `pack_multiplier` gives them.
  // Where a multiplier would be 1 or more, a sum is first clamped to a limit, and multiplied by a factor.
  kSteepLimits,
  kSteepFactors,
  kHeadRows
};

// One block of channels, along a run of output pixels.
struct I8ConvRun {
  const Line* lines;
  const Piece *pieces, *pieces_end;
  int64_t spacing;
  const char* weights;  // The head, and then the vectors of each step.
  bool is_steep;
  Range pixels;
  int64_t channel;
  const uint8_t* residual;
  uint8_t* output;
  int64_t stride;  // Of both.
  const CountEpilogue* epilogue;
};
using I8ConvKernel = void(const I8ConvRun& run);

// The convolution kernels for one way of reading.
struct I8ConvForm {
  static constexpr int kMostVectors = 4;

  I8ConvKernel* kernels[kMostVectors + 1];  // By the vectors of a block. Some are null.
  double cost;                              // Of a product, in those of a float convolution.
  int largest_weight;                       // With which no sum inside a step saturates.
  int step_bytes;                           // Of one vector's packed weights.
  // Takes the weights of one vector and step, lane after lane.
  void (*pack_step)(const int16_t* weights, char* packed);
};

// A row kernel's input and output do not overlap.
using QuantizeKernel = void(const float* input, uint8_t* output, int64_t count, Quantization to);
using DequantizeKernel = void(const uint8_t* input, float* output, int64_t count, Quantization from);
// From int8 to uint8, or back.
using FlipKernel = void(const uint8_t* input, uint8_t* output, int64_t count);
// Replaces each byte by its entry in a table of 256.
using LookUpKernel = void(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count);

// Gives the first of each pixel's highest levels, as int32 or int64.
constexpr Range kLevelArgMaxChannels = {8, UINT8_MAX + 2};
using LevelArgMaxKernel = void(const uint8_t* scores, int64_t pixels, int64_t channels, Type type,
                               void* classes);

struct I8Kernels {
  Type levels;  // Int8 or uint8, whichever the processor multiplies. The kernels know no other.
  int lanes;    // Of a vector of sums.
  I8ConvForm shared, own;
  // Takes a number from 0 up to, and without, 1.
  int32_t (*pack_multiplier)(double multiplier);
  QuantizeKernel* quantize;
  DequantizeKernel* dequantize;
  FlipKernel* flip;
  LookUpKernel* look_up;
  LevelArgMaxKernel* arg_max;
};

}  // namespace tflite_ops
