#include "ops/assemble.h"

#include <algorithm>
#include <cstring>

namespace tflite_ops {
namespace {

// A call of memcpy would cost more than the few floats of a narrow pixel.
template <int Piece>
void copy_pixels(const float* from, int64_t from_step, float* to, int64_t to_step, int64_t pixels,
                 int64_t count) {
  if constexpr (Piece > 1) {
    if (count < Piece) return copy_pixels<Piece / 2>(from, from_step, to, to_step, pixels, count);
  }
  for (; pixels > 0; --pixels, from += from_step, to += to_step) {
    for (int64_t i = 0; i < count - Piece; i += Piece) std::memcpy(to + i, from + i, Piece * sizeof(float));
    std::memcpy(to + count - Piece, from + count - Piece, Piece * sizeof(float));
  }
}

}  // namespace

void assemble(const AssembleSpec& spec, const Rows* sources, const Rows& output, Range rows) {
  const auto& [batch, y, x] = spec.axes;
  const int64_t begin = std::clamp<int64_t>(-x.offset, 0, x.output);
  const int64_t pixels = (x.step ? std::clamp(x.input - x.offset, begin, x.output) : x.output) - begin;
  const bool has_zeros =
      pixels < x.output || std::any_of(
                               spec.sources.begin(), spec.sources.end(),
                               [](const ChannelSpan& span) { return span.pixel_stride == 0; });
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t image = row / y.output * batch.step + batch.offset,
                  line = row % y.output * y.step + y.offset;
    const bool real = image >= 0 && image < batch.input && line >= 0 && line < y.input && pixels > 0;
    if (has_zeros || !real) std::fill_n(output.row(row), x.output * spec.channels, 0.0f);
    float* to = output.row(row) + begin * spec.channels;
    for (size_t i = 0; real && i < spec.sources.size(); to += spec.sources[i++].count) {
      const ChannelSpan& span = spec.sources[i];
      if (span.pixel_stride == 0 || span.count == 0) continue;
      const float* from = sources[i].row(image * y.input + line) +
                          (begin * x.step + x.offset) * span.pixel_stride + span.first;
      if (span.count == spec.channels && span.count == span.pixel_stride * x.step) {
        std::copy_n(from, pixels * span.count, to);
      } else {
        copy_pixels<8>(from, x.step * span.pixel_stride, to, spec.channels, pixels, span.count);
      }
    }
  }
}

}  // namespace tflite_ops
