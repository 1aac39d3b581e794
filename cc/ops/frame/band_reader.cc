#include "ops/frame/band_reader.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// The profile bounds a tile's source columns, and this its scaled ones.
constexpr int64_t kWidestTile = 256;
// The kernels read all that lies between a row's ends. Past this many elements for each one that is needed,
// a copy is cheaper.
constexpr int64_t kLargestSpread = 4;
// A copy goes by squares of this many pixels a side, as the source may lie on its side.
constexpr int64_t kCopySquare = 32;

template <class From>
auto as_sample(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return to_float(value);
  } else if constexpr (std::is_same_v<From, double>) {
    return static_cast<float>(std::clamp<double>(value, -__FLT_MAX__, __FLT_MAX__));
  } else if constexpr (sizeof(From) == 1) {
    return value;
  } else {
    return static_cast<float>(value);
  }
}

template <class From>
void copy_rows(const Image from, const Image to, Range rows) {
  for (int64_t left = 0; left < from.width; left += kCopySquare) {
    const int64_t right = std::min(left + kCopySquare, from.width);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t channel = 0; channel < from.channels; ++channel) {
        for (int64_t pixel = left; pixel < right; ++pixel) {
          From value;
          std::memcpy(&value, from.at(row, pixel, channel), sizeof value);
          const auto sample = as_sample(value);
          std::memcpy(to.at(row, pixel, channel), &sample, sizeof sample);
        }
      }
    }
  }
}

// Of `count` steps from a start, how far the lowest lies below it.
int64_t depth(int64_t step, int64_t count) { return step < 0 ? -step * (count - 1) : 0; }

}  // namespace

void BandReader::open(const Image& image, const FilterSpec& rows, const FilterSpec& pixels,
                      ThreadPool& threads) {
  rows_.plan(rows);
  pixels_.plan(pixels);
  if (!view_in_place(image)) view_in_place(copy_of(image, threads));
}

void BandReader::open_shortened(const Image& image, const FilterSpec& rows, const FilterSpec& pixels,
                                ThreadPool& threads) {
  FilterSpec padding = rows;
  padding.source_size = rows.scaled_size;
  padding.source_extent = static_cast<double>(rows.scaled_size);
  open(image, padding, pixels, threads);
  shortening_.plan(rows);

  Image shortened = image_;
  shortened.height = rows.scaled_size;
  shortened.row_stride = elements_of(image_.width);
  if (planes_ > 1) shortened.channel_stride = shortened.height * shortened.row_stride;
  shortened_.reserve(planes_ * shortened.height * shortened.row_stride);
  shortened.data = shortened_.part() + row_depth();
  threads.run(shortened.height, kernels_.band_rows, [&](Range some, int) {
    ByteMix mix;
    mix.row_stride = image_.row_stride;
    mix.length = shortened.row_stride;
    for (int64_t plane = 0; plane < planes_; ++plane) {
      mix.source = image_.at(0, 0, plane) - row_depth();
      for (int64_t row = some.begin; row < some.end; ++row) {
        mix.filter = shortening_.run({row, row + 1});
        mix.target = shortened.at(row, 0, plane) - row_depth();
        kernels_.mix_bytes(mix);
      }
    }
  });
  image_ = shortened;
}

bool BandReader::view_in_place(const Image& image) {
  const int element = size_of(image.type);
  if (!kernels_.mixer_for(image.type)) return false;
  if (image.pixel_stride % element || image.channel_stride % element) return false;
  image_ = image;
  pixel_step_ = image.width > 1 ? image.pixel_stride / element : 0;
  channel_step_ = image.channel_stride / element;
  const bool is_interleaved = std::abs(channel_step_) <= 1;
  planes_ = is_interleaved ? 1 : image.channels;
  return std::abs(pixel_step_) <= kLargestSpread * (image.channels / planes_);
}

Image BandReader::copy_of(const Image& image, ThreadPool& threads) {
  Image copy = image;
  copy.type = size_of(image.type) == 1 ? image.type : Type::kFloat32;
  copy.pack(false);
  copy_.reserve(copy.height * copy.row_stride);
  copy.data = copy_.part();
  with_value_type(image.type, [&](auto zero) {
    threads.run(image.height, kCopySquare,
                [&](Range rows, int) { copy_rows<decltype(zero)>(image, copy, rows); });
  });
  return copy;
}

// Pixels and channels may run backwards, but the kernels go by rising addresses. This is how far the lowest
// element of a plane's row lies below its first.
int64_t BandReader::row_depth() const {
  return depth(pixel_step_, image_.width) + depth(channel_step_, image_.channels / planes_);
}

// From the first element to the last, in one plane.
int64_t BandReader::elements_of(int64_t pixels) const {
  return (pixels - 1) * std::abs(pixel_step_) + (image_.channels / planes_ - 1) * std::abs(channel_step_) + 1;
}

Tiling BandReader::tiling(int64_t unit) const {
  const int64_t row_bytes = planes_ * elements_of(image_.width) * kernels_.band_rows * sizeof(float);
  const int64_t fitting =
      std::min(pixels_.size() * profile().caches.frame_tile_bytes / row_bytes, kWidestTile);
  return {rows_.size(), pixels_.size(), kernels_.band_rows, std::max(unit, fitting / unit * unit)};
}

int64_t BandReader::reserve(const Tiling& tiling, int threads) {
  int64_t widest = 0;
  for (int64_t number = 0; number < tiling.across(); ++number) {
    const Range reach = pixels_.reach(tiling.pixels(number));
    widest = std::max(widest, reach.end - reach.begin);
  }
  plane_pitch_ = kernels_.block + elements_of(widest) + kernels_.block;
  columns_.reserve(planes_ * plane_pitch_ * kernels_.band_rows, threads);
  return widest;
}

Columns BandReader::mix(const Tile& tile, int thread) const {
  return read(kernels_.mixer_for(image_.type), 0, rows_.run(tile.rows), tile.pixels, thread);
}

Columns BandReader::turn(BandKernel* kernel, Range source_rows, Range pixels, int thread) const {
  FilterRun rows = {};
  rows.count = source_rows.end - source_rows.begin;
  return read(kernel, source_rows.begin, rows, pixels, thread);
}

Columns BandReader::read(BandKernel* kernel, int64_t first_row, FilterRun rows, Range scaled_pixels,
                         int thread) const {
  const int lanes = kernels_.band_rows;
  const Range reach = pixels_.reach(scaled_pixels);
  const int64_t pixels = reach.end - reach.begin;
  const int64_t tile_depth = depth(pixel_step_, pixels) + depth(channel_step_, image_.channels / planes_);
  float* first_plane = columns_.part(thread) + kernels_.block * lanes;

  BandRead band;
  band.row_stride = image_.row_stride;
  band.row_length = elements_of(image_.width);
  band.elements.begin = row_depth() + reach.begin * pixel_step_ - tile_depth;
  band.elements.end = band.elements.begin + elements_of(pixels);
  band.rows = rows;
  for (int64_t plane = 0; plane < planes_; ++plane) {
    band.source = image_.at(first_row, 0, plane) - row_depth() * size_of(image_.type);
    band.columns = first_plane + plane * plane_pitch_ * lanes;
    kernel(band);
  }

  Columns columns;
  columns.data = first_plane + tile_depth * lanes;
  columns.pixels = reach;
  columns.channels = image_.channels;
  columns.pixel_step = pixel_step_ * lanes;
  columns.channel_step = (planes_ > 1 ? plane_pitch_ : channel_step_) * lanes;
  return columns;
}

}  // namespace tflite_ops
