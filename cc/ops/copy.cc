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

void copy_row(const CopySpec& spec, const Rows* sources, int64_t source_row, Range pixels, float* output) {
  const CopyAxis& x = spec.axes[2];
  float* to = output + pixels.begin * spec.channels;
  for (size_t i = 0; i < spec.sources.size(); to += spec.sources[i++].count) {
    const ChannelSpan& span = spec.sources[i];
    if (span.is_zeros() || span.count == 0) continue;
    const float* from = sources[i].row(source_row) + x.source(pixels.begin) * span.pixel_stride + span.first;
    if (span.count == spec.channels && span.is_all()) {
      std::copy_n(from, pixels.size() * span.count, to);
    } else {
      f32_kernels().copy_pixels({.input = from,
                                 .input_stride = span.pixel_stride,
                                 .output = to,
                                 .output_stride = spec.channels,
                                 .pixels = pixels.size(),
                                 .channels = span.count});
    }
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
    if (has_fill || !is_real) std::fill_n(output.row(row), x.output * spec.channels, spec.fill);
    if (is_real)
      copy_row(spec, sources, batch.source(image) * y.input + y.source(line), pixels, output.row(row));
  }
}

}  // namespace tflite_ops
