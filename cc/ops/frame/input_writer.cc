#include "ops/frame/input_writer.h"

#include <algorithm>

namespace tflite_ops {
namespace {

constexpr double kWhite = 255;
constexpr int kFourthChannel = 3;
// The kernel rounds integers up to this size.
constexpr float kLargestInteger = 1 << 21;

void open(BandReader& reader, const Image& image, const InputJob& job, ThreadPool& threads) {
  const auto filter = [](int64_t source, int64_t picture, int64_t whole) {
    FilterSpec spec;
    spec.source_size = source;
    spec.source_extent = static_cast<double>(source);
    spec.scaled_size = picture;
    spec.padded_size = whole;
    return spec;
  };
  reader.open(image, filter(image.height, job.picture_height, job.input.height),
              filter(image.width, job.picture_width, job.input.width), threads);
}

// From a level to what the input stores.
Affine storing(double mean, double deviation, Quantization quantization) {
  const double step = deviation * quantization.scale;
  return {static_cast<float>(1 / (kWhite * step)), static_cast<float>(quantization.zero_point - mean / step)};
}

// All that is the same for every tile.
LevelRun level_run(const Image& source, Type stored, int channels) {
  LevelRun run = {};
  run.rounds_levels = source.type == Type::kUint8;
  run.output_channels = channels;
  run.to_integers = stored != Type::kFloat32;
  const float values = static_cast<float>(int64_t{1} << 8 * size_of(stored));
  run.min = stored == Type::kUint8 ? 0 : std::max(-values / 2, -kLargestInteger);
  run.max = std::min(run.min + values - 1, kLargestInteger);
  return run;
}

}  // namespace

void InputWriter::run(const InputJob& job, ThreadPool& threads) {
  const Image& input = job.input;
  const int lanes = kernels_.band_rows;
  open(frame_, job.frame, job, threads);
  const Tiling tiling = frame_.tiling();
  frame_.reserve(tiling, threads.threads());
  if (job.guide) {
    open(guide_, *job.guide, job, threads);
    guide_.reserve(tiling, threads.threads());
  }
  columns_.reserve(tiling.tile_width * input.channels * lanes, threads.threads());

  // A tile's columns lie in the order of the input's elements.
  const int planes = input.channel_stride > input.pixel_stride ? input.channels : 1;
  const ptrdiff_t pixel_step = input.channels / planes * lanes;
  const ptrdiff_t channel_step = planes > 1 ? tiling.tile_width * lanes : lanes;

  const Normalization& normalization = job.normalization;
  LevelRun colours = level_run(job.frame, input.type, input.channels == 1 ? 1 : 3);
  for (int colour = 0; colour < colours.output_channels; ++colour) {
    colours.normalize[colour] =
        storing(normalization.mean[colour], normalization.deviation[colour], job.quantization);
  }
  LevelRun fourth = level_run(job.guide.value_or(job.frame), input.type, 1);
  fourth.normalize[0] = storing(0, 1, job.quantization);

  tiling.run(threads, [&](const Tile& tile, int thread) {
    int32_t* columns = columns_.part(thread);
    const int64_t pixels = tile.pixels.end - tile.pixels.begin;
    const auto scale = [&](const BandReader& reader, LevelRun run, int first_channel) {
      run.source = reader.read(tile, thread);
      run.filter = reader.filter(tile);
      run.output_step = pixel_step;
      for (int n = 0; n < run.output_channels; ++n) {
        const int place = normalization.reverses_colours ? run.output_channels - 1 - n : n;
        run.outputs[n] = columns + (first_channel + place) * channel_step;
      }
      kernels_.levels(run);
    };
    scale(frame_, colours, 0);
    if (job.guide) {
      scale(guide_, fourth, kFourthChannel);
    } else if (input.channels > kFourthChannel) {
      kernels_.fill(columns + kFourthChannel * channel_step, pixels, pixel_step, job.quantization.zero_point);
    }

    RowWrite write;
    write.length = pixels * input.channels / planes;
    write.element_bytes = size_of(input.type);
    write.row_stride = input.row_stride;
    write.rows = tile.rows.end - tile.rows.begin;
    for (int plane = 0; plane < planes; ++plane) {
      write.columns = columns + plane * channel_step;
      write.target = input.at(tile.rows.begin, tile.pixels.begin, plane);
      kernels_.write_rows(write);
    }
  });
}

}  // namespace tflite_ops
