// Reads an image of any layout as the columns of bands.
#pragma once

#include "ops/frame/filter.h"
#include "ops/frame/image.h"
#include "ops/frame/scratch.h"
#include "ops/frame/tiles.h"

namespace tflite_ops {

class BandReader {
 public:
  explicit BandReader(const FrameKernels& kernels) : kernels_(kernels) {}

  void open(const Image& image, const FilterSpec& rows, const FilterSpec& pixels, ThreadPool& threads);

  // The same for an image of bytes, whose rows are scaled and rounded to bytes at once. `rows()` then only
  // pads them.
  void open_shortened(const Image& image, const FilterSpec& rows, const FilterSpec& pixels,
                      ThreadPool& threads);

  // The tiles that suit this image, among those whose width is a multiple of `unit`.
  Tiling tiling(int64_t unit) const;

  // Must follow `open`. Returns the most source pixels that one of the tiles reads.
  int64_t reserve(const Tiling& tiling, int threads);

  // A tile's source columns, with the rows scaled. They last until the same thread reads again.
  Columns mix(const Tile& tile, int thread) const;

  // The same for a band of the source's own rows.
  Columns turn(BandKernel* kernel, Range source_rows, Range pixels, int thread) const;

  const Filter& rows() const { return rows_; }
  const Filter& pixels() const { return pixels_; }

  // What the columns hold for a stored zero.
  int zero() const { return image_.type == Type::kInt8 ? 128 : 0; }

 private:
  bool view_in_place(const Image& image);
  Image copy_of(const Image& image, ThreadPool& threads);
  int64_t row_depth() const;
  int64_t elements_of(int64_t pixels) const;
  Columns read(BandKernel* kernel, int64_t first_row, FilterRun rows, Range pixels, int thread) const;

  const FrameKernels& kernels_;
  Filter rows_;
  Filter pixels_;
  Filter shortening_;
  Image image_;
  // Each plane is read on its own: all channels at once where they lie side by side, and otherwise one.
  int64_t planes_ = 0;
  // In elements.
  int64_t pixel_step_ = 0;
  int64_t channel_step_ = 0;
  int64_t plane_pitch_ = 0;
  Scratch<uint8_t> copy_;
  Scratch<uint8_t> shortened_;
  Scratch<float> columns_;
};

}  // namespace tflite_ops
