#include "ops/frame/input_writer.h"

#include <algorithm>

namespace tflite_ops {
namespace {

constexpr double kWhite = 255;
constexpr int kFourthChannel = 3;
// The kernel rounds integers up to this size.
constexpr float kLargestInteger = 1 << 21;
// Each share of the rows scales a few source rows again, so there are only enough to even out the threads.
constexpr int kSharesPerThread = 2;

RowLayout layout_of(const Image& input, int64_t block) {
  RowLayout layout;
  layout.width = input.width;
  layout.channels = input.channels;
  layout.planes = input.channel_stride > input.pixel_stride ? input.channels : 1;
  layout.plane_step = round_up(layout.width * layout.pixel_step(), block);
  return layout;
}

LevelScaler::Places colour_places(const InputJob& job) {
  if (job.input.channels == 1) return {1, {0}};
  return job.normalization.reverses_colours ? LevelScaler::Places{3, {2, 1, 0}}
                                            : LevelScaler::Places{3, {0, 1, 2}};
}

FilterSpec filter_spec(int64_t source, int64_t picture, int64_t whole) {
  FilterSpec spec;
  spec.source_size = source;
  spec.source_extent = static_cast<double>(source);
  spec.scaled_size = picture;
  spec.padded_size = whole;
  return spec;
}

// All that is the same for every row.
RowStore row_store(const Image& input, const RowLayout& layout) {
  RowStore row = {};
  row.length = layout.width * layout.pixel_step();
  row.type = input.type;
  const float values = static_cast<float>(int64_t{1} << 8 * size_of(input.type));
  row.min = input.type == Type::kUint8 ? 0 : std::max(-values / 2, -kLargestInteger);
  row.max = std::min(row.min + values - 1, kLargestInteger);
  return row;
}

}  // namespace

void InputWriter::plan_normalization(const InputJob& job, const RowLayout& layout) {
  scales_.reserve(layout.length());
  biases_.reserve(layout.length());
  const auto set = [&](int channel, double mean, double deviation) {
    const double step = deviation * job.quantization.scale;
    const auto scale = static_cast<float>(1 / (kWhite * step));
    const auto bias = static_cast<float>(job.quantization.zero_point - mean / step);
    for (int64_t pixel = 0; pixel < layout.width; ++pixel) {
      const int64_t element = channel * layout.channel_step() + pixel * layout.pixel_step();
      scales_.part()[element] = scale;
      biases_.part()[element] = bias;
    }
  };
  const LevelScaler::Places places = colour_places(job);
  for (int colour = 0; colour < places.count; ++colour) {
    set(places.channels[colour], job.normalization.mean[colour], job.normalization.deviation[colour]);
  }
  if (layout.channels > kFourthChannel) set(kFourthChannel, 0, 1);
}

void InputWriter::run(const InputJob& job, ThreadPool& threads) {
  const Image& input = job.input;
  const RowLayout layout = layout_of(input, kernels_.block);
  const auto open = [&](LevelScaler& scaler, const Image& image, const LevelScaler::Places& places) {
    const FilterSpec rows = filter_spec(image.height, job.picture_height, input.height);
    const FilterSpec pixels = filter_spec(image.width, job.picture_width, input.width);
    scaler.open(image, rows, pixels, layout, places, threads);
  };
  open(frame_, job.frame, colour_places(job));
  if (job.guide) open(guide_, *job.guide, {1, {kFourthChannel}});
  plan_normalization(job, layout);
  levels_.reserve(layout.length(), threads.threads());

  const int shares = threads.threads() > 1 ? kSharesPerThread * threads.threads() : 1;
  threads.run(input.height, ceil_div(input.height, shares), [&](Range rows, int thread) {
    float* levels = levels_.part(thread);
    LevelScaler::Cursor in_frame = frame_.start(rows, thread);
    LevelScaler::Cursor in_guide = job.guide ? guide_.start(rows, thread) : LevelScaler::Cursor{};
    RowStore store = row_store(input, layout);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      frame_.scale_row(in_frame, row, levels, false);
      if (job.guide) guide_.scale_row(in_guide, row, levels, true);
      for (int64_t plane = 0; plane < layout.planes; ++plane) {
        store.levels = levels + plane * layout.plane_step;
        store.scales = scales_.part() + plane * layout.plane_step;
        store.biases = biases_.part() + plane * layout.plane_step;
        store.target = input.at(row, 0, plane);
        kernels_.store_row(store);
      }
    }
  });
}

}  // namespace tflite_ops
