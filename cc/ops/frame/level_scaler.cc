#include "ops/frame/level_scaler.h"

#include <algorithm>

namespace tflite_ops {
namespace {

// The order of the two passes decides how they round. This is Pillow 13's choice, and the faster one too.
bool scales_down_first(const FilterSpec& rows, const FilterSpec& pixels) {
  const int64_t lost_rows = rows.source_size - rows.scaled_size;
  const int64_t lost_pixels = pixels.source_size - pixels.scaled_size;
  return lost_rows > 0 && lost_rows > 2 * lost_pixels;
}

}  // namespace

void LevelScaler::open(const Image& image, const FilterSpec& rows, const FilterSpec& pixels,
                       const RowLayout& layout, const Places& places, ThreadPool& threads) {
  const int lanes = kernels_.band_rows;
  levels_ = kernels_.levels_for(image.type);
  layout_ = layout;
  places_ = places;
  // Grey is made from colours before either pass.
  if (image.type == Type::kUint8 && image.channels <= places.count && scales_down_first(rows, pixels)) {
    reader_.open_shortened(image, rows, pixels, threads);
  } else {
    reader_.open(image, rows, pixels, threads);
  }
  tiling_ = reader_.tiling(lanes);
  reader_.reserve(tiling_, threads.threads());
  columns_.reserve(tiling_.tile_width * layout.channels * lanes, threads.threads());

  // A power of two, so that a band never wraps around.
  slots_ = lanes;
  while (slots_ < reader_.rows().most_taps() + lanes - 1) slots_ *= 2;
  // The extra line keeps rows whose size is a power of two out of each other's way in the cache.
  slot_step_ = layout.length() + kCacheLine / sizeof(int32_t);
  ring_.reserve(slots_ * slot_step_, threads.threads());
}

LevelScaler::Cursor LevelScaler::start(Range rows, int thread) const {
  if (places_.count < layout_.channels) {
    std::fill_n(columns_.part(thread), tiling_.tile_width * layout_.channels * kernels_.band_rows, 0);
  }
  const Range reach = reader_.rows().reach(rows);
  return {thread, reach, reach.begin};
}

void LevelScaler::scale_row(Cursor& cursor, int64_t row, float* levels, bool adds) const {
  const Range reach = reader_.rows().reach({row, row + 1});
  while (cursor.next_source_row < reach.end) scale_band(cursor);
  DownRun run;
  run.ring = ring_.part(cursor.thread);
  run.slots = slots_;
  run.slot_step = slot_step_;
  run.first_slot = reach.begin - cursor.source_rows.begin;
  run.filter = reader_.rows().run({row, row + 1});
  run.length = layout_.length();
  run.adds = adds;
  run.levels = levels;
  levels_.down(run);
}

void LevelScaler::scale_band(Cursor& cursor) const {
  const int lanes = kernels_.band_rows;
  const Range band = {cursor.next_source_row,
                      std::min(cursor.next_source_row + lanes, cursor.source_rows.end)};
  cursor.next_source_row = band.end;
  int32_t* slot = ring_.part(cursor.thread) + (band.begin - cursor.source_rows.begin) % slots_ * slot_step_;

  // A tile's columns lie in the order of a row's elements.
  int32_t* columns = columns_.part(cursor.thread);
  const ptrdiff_t channel_step = (layout_.planes > 1 ? tiling_.tile_width : 1) * lanes;
  AcrossRun run;
  run.output_channels = places_.count;
  run.output_step = layout_.pixel_step() * lanes;
  for (int n = 0; n < places_.count; ++n) run.outputs[n] = columns + places_.channels[n] * channel_step;

  RowWrite write;
  write.element_bytes = sizeof(int32_t);
  write.row_stride = slot_step_ * sizeof(int32_t);
  write.rows = lanes;
  for (int64_t number = 0; number < tiling_.across(); ++number) {
    const Range pixels = tiling_.pixels(number);
    run.source = reader_.turn(levels_.turn, band, pixels, cursor.thread);
    run.filter = reader_.pixels().run(pixels);
    levels_.across(run);
    write.length = round_up(run.filter.count * layout_.pixel_step(), lanes);
    for (int64_t plane = 0; plane < layout_.planes; ++plane) {
      int32_t* first = slot + plane * layout_.plane_step + pixels.begin * layout_.pixel_step();
      write.columns = columns + plane * channel_step;
      write.target = reinterpret_cast<uint8_t*>(first);
      kernels_.write_rows(write);
    }
  }
}

}  // namespace tflite_ops
