#include "ops/copy.h"

#include <algorithm>

#include "kernels/f32/kernels.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

// The output positions that have a source.
Range real_positions(const CopyAxis& axis) {
  const int64_t begin = std::clamp<int64_t>(-axis.offset, 0, axis.output);
  return {begin, std::clamp(axis.input - axis.offset, begin, axis.output)};
}

void copy_row(const CopySpec& spec, const Rows* sources, int64_t source_row, Range pixels, char* output) {
  const CopyAxis& x = spec.axes[2];
  const int64_t size = size_of(spec.values.type);
  char* to = output + pixels.begin * spec.channels * size;
  for (size_t i = 0; i < spec.sources.size(); to += spec.sources[i++].count * size) {
    const ChannelSpan& span = spec.sources[i];
    if (span.is_zeros() || span.count == 0) continue;
    const char* from =
        sources[i].row<char>(source_row) + (x.source(pixels.begin) * span.pixel_stride + span.first) * size;
    if (span.count == spec.channels && span.is_all()) {
      std::copy_n(from, pixels.size() * span.count * size, to);
    } else {
      f32_kernels().copy_pixels({.input = from,
                                 .input_stride = span.pixel_stride * size,
                                 .output = to,
                                 .output_stride = spec.channels * size,
                                 .pixels = pixels.size(),
                                 .bytes = span.count * size});
    }
  }
}

void fill_row(const CopySpec& spec, void* output) {
  const int64_t count = spec.axes[2].output * spec.channels;
  if (spec.values.is_quantized()) {
    std::fill_n(static_cast<uint8_t*>(output), count, nearest_level(spec.values, spec.fill));
  } else {
    std::fill_n(static_cast<float*>(output), count, spec.fill);
  }
}

}  // namespace

void copy_rows(const CopySpec& spec, const Rows* sources, const Rows& output, Range rows) {
  const auto& [batch, y, x] = spec.axes;
  const Range pixels = real_positions(x);
  const auto is_zeros = [](const ChannelSpan& span) { return span.is_zeros(); };
  const bool has_fill =
      pixels.size() < x.output || std::any_of(spec.sources.begin(), spec.sources.end(), is_zeros);
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t image = row / y.output;
    const int64_t line = row % y.output;
    const bool is_real =
        real_positions(batch).contains(image) && real_positions(y).contains(line) && pixels.size() > 0;
    if (has_fill || !is_real) fill_row(spec, output.row<void>(row));
    if (is_real)
      copy_row(spec, sources, batch.source(image) * y.input + y.source(line), pixels, output.row<char>(row));
  }
}

}  // namespace tflite_ops
