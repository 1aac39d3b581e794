#include "ops/frame/output_reader.h"

#include <cstring>

namespace tflite_ops {
namespace {

// A mask need not be aligned.
void fill(const Image& mask, const Tile& tile, int32_t label) {
  const int64_t pixels = tile.pixels.end - tile.pixels.begin;
  uint8_t* first = mask.at(tile.rows.begin, tile.pixels.begin);
  with_storage_type(mask.type, [&](auto zero) {
    const auto element = static_cast<decltype(zero)>(label);
    if constexpr (sizeof element == 1) {
      std::memset(first, element, pixels);
    } else {
      for (int64_t i = 0; i < pixels; ++i) std::memcpy(first + i * sizeof element, &element, sizeof element);
    }
  });
  for (int64_t row = tile.rows.begin + 1; row < tile.rows.end; ++row)
    std::memcpy(mask.at(row, tile.pixels.begin), first, pixels * size_of(mask.type));
}

}  // namespace

void OutputReader::run(const OutputJob& job, ThreadPool& threads) {
  const auto filter = [&](int64_t source, double picture, int64_t scaled) {
    FilterSpec spec;
    spec.source_size = source;
    spec.source_extent = picture;
    spec.scaled_size = scaled;
    spec.padded_size = scaled;
    spec.is_nearest = job.meaning == Meaning::kLabels;
    return spec;
  };
  scores_.open(job.output, filter(job.output.height, job.picture_height, job.labels.height),
               filter(job.output.width, job.picture_width, job.labels.width), threads);
  const Tiling tiling = scores_.tiling(kernels_.block);
  const int64_t source_pixels = scores_.reserve(tiling, threads.threads());
  winners_.reserve(source_pixels * kernels_.band_rows, threads.threads());
  stretches_.reserve(source_pixels, threads.threads());
  columns_.reserve(tiling.tile_width * kernels_.band_rows, threads.threads());
  const float zero = static_cast<float>(job.quantization.zero_point) + static_cast<float>(scores_.zero());

  tiling.run(threads, [&](const Tile& tile, int thread) {
    ScoreRun run;
    run.source = scores_.mix(tile, thread);
    run.filter = scores_.pixels().run(tile.pixels);
    run.meaning = job.meaning;
    run.zero = zero;
    run.scale = job.quantization.scale;
    run.threshold = job.threshold;
    run.classes = job.classes;
    run.winners = winners_.part(thread);
    run.stretches = stretches_.part(thread);
    run.output = columns_.part(thread);

    const auto make = [&](const Image& mask, auto kernel) {
      if (!mask.data) return;
      const Scored scored = kernel(run);
      if (scored == Scored::kRefused) {
        if (job.meaning != Meaning::kLabels) fail("the model's output holds NaN");
        fail("the model's labels do not all lie between 0 and ", job.classes - 1);
      }
      if (scored == Scored::kUniform) return fill(mask, tile, run.output[0]);
      RowWrite write;
      write.columns = run.output;
      write.length = run.filter.count;
      write.element_bytes = size_of(mask.type);
      write.target = mask.at(tile.rows.begin, tile.pixels.begin);
      write.row_stride = mask.row_stride;
      write.rows = tile.rows.end - tile.rows.begin;
      kernels_.write_rows(write);
    };
    make(job.labels, kernels_.labels);
    make(job.alpha, kernels_.alpha);
  });
}

}  // namespace tflite_ops
