// Scales one frame, or a guide, to rows of levels that are laid out as the input's.
#pragma once

#include "ops/frame/band_reader.h"

namespace tflite_ops {

// Where the channels lie in a row of levels, in elements.
struct RowLayout {
  int64_t width;
  int64_t channels;
  int64_t planes;      // 1 where the channels lie side by side.
  int64_t plane_step;  // Whole blocks, as the kernels take them.

  int64_t pixel_step() const { return channels / planes; }
  int64_t channel_step() const { return planes > 1 ? plane_step : 1; }
  int64_t length() const { return planes * plane_step; }
};

class LevelScaler {
 public:
  // The input's channel for each channel that is made. The others get zeros.
  struct Places {
    int count;
    int channels[3];
  };

  // One thread's way down some rows.
  struct Cursor {
    int thread;
    Range source_rows;
    int64_t next_source_row;
  };

  explicit LevelScaler(const FrameKernels& kernels) : kernels_(kernels), reader_(kernels) {}

  void open(const Image& image, const FilterSpec& rows, const FilterSpec& pixels, const RowLayout& layout,
            const Places& places, ThreadPool& threads);

  Cursor start(Range rows, int thread) const;

  // Rows must be asked for in order.
  void scale_row(Cursor& cursor, int64_t row, float* levels, bool adds) const;

 private:
  void scale_band(Cursor& cursor) const;

  const FrameKernels& kernels_;
  LevelKernels levels_ = {};
  BandReader reader_;
  Tiling tiling_ = {};
  RowLayout layout_ = {};
  Places places_ = {};
  Scratch<int32_t> columns_;
  // Source rows that are scaled across, for as long as a scaled row may read them.
  Scratch<int32_t> ring_;
  int64_t slots_ = 0;
  int64_t slot_step_ = 0;
};

}  // namespace tflite_ops
