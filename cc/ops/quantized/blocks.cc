#include "ops/quantized/blocks.h"

#include <algorithm>
#include <limits>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// Costs, in steps of one vector.
constexpr double kStepOverhead = 0.3, kEpilogueCost = 8;
// Starting a run, and its narrow tiles at the end, cost about this many pixels.
constexpr double kRunOverhead = 3;

// Past this many of the widest blocks, what the last one wastes is not worth merging more pixels.
constexpr int64_t kEnoughBlocks = 8;

int64_t groups_of(const ConvSpec& spec) {
  return spec.kind == ConvKind::kDepthwise ? spec.channels : spec.groups;
}

std::vector<Slot> find_slots(const ConvSpec& spec, const Blocking& blocking, const Block& block) {
  // Lanes have the slots of the lane before them until one of these ends.
  const int64_t alike = blocking.reading == Reading::kOwn ? spec.channels : spec.channels / groups_of(spec);
  const int64_t end = block.channel + block.vectors * i8_kernels().lanes;
  std::vector<Slot> slots;
  std::vector<Span> spans;
  for (int64_t channel = block.channel; channel < end; channel = round_up(channel + 1, alike)) {
    blocking.find_spans(spec, channel, spans);
    for (const Span& span : spans) {
      const Slot last =
          blocking.slot_of({span.first.source, span.first.offset + span.count - 1}, channel - block.channel);
      Slot slot = blocking.slot_of(span.first, channel - block.channel);
      for (; slot <= last; slot.offset += blocking.inputs_per_step()) slots.push_back(slot);
    }
  }
  std::sort(slots.begin(), slots.end());
  slots.erase(std::unique(slots.begin(), slots.end()), slots.end());
  return slots;
}

Blocking cut(const ConvSpec& spec, Reading reading, int64_t merged, int vectors) {
  Blocking blocking = {
      .reading = reading,
      .merged = merged,
      .pixels = ceil_div(spec.x.output, merged),
      .input_step = spec.kind == ConvKind::kTransposed ? merged / spec.x.stride : merged * spec.x.stride,
      .spacing = reading == Reading::kShared ? kSharedInputs : spec.x.dilation * spec.channels};
  const int64_t lanes = i8_kernels().lanes;
  const int64_t channels = merged * spec.channels;
  for (int64_t done = 0; done < channels; done += vectors * lanes) {
    auto fewest = static_cast<int>(std::min<int64_t>(ceil_div(channels - done, lanes), vectors));
    while (!form_of(reading).kernels[fewest]) ++fewest;
    Block block = {.channel = std::min(done, channels - fewest * lanes), .vectors = fewest};
    block.slots = find_slots(spec, blocking, block);
    blocking.blocks.push_back(std::move(block));
  }
  return blocking;
}

// Of one row.
double cost_of(const ConvSpec& spec, const Blocking& blocking) {
  const int64_t rows = ceil_div(spec.y.kernel, spec.kind == ConvKind::kTransposed ? spec.y.stride : 1);
  double pixel = 0;
  for (const Block& block : blocking.blocks) {
    const double steps = static_cast<double>(rows) * static_cast<double>(block.slots.size());
    pixel += steps * (block.vectors + kStepOverhead) + kEpilogueCost * block.vectors;
  }
  const int runs = spec.x.output % blocking.merged == 0 ? 1 : 2;
  return pixel * (static_cast<double>(blocking.pixels) + runs * kRunOverhead);
}

}  // namespace

std::optional<int64_t> input_of(ConvKind kind, const ConvAxis& axis, int64_t output, int64_t tap) {
  if (kind != ConvKind::kTransposed) return axis.position(output, tap);
  const int64_t spread = output + axis.pad - tap;
  return spread % axis.stride == 0 ? std::optional(spread / axis.stride) : std::nullopt;
}

Blocking Blocking::cheapest(const ConvSpec& spec) {
  const int64_t lanes = i8_kernels().lanes;
  const int64_t widest = I8ConvForm::kMostVectors * lanes;
  Blocking best{};
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](Reading reading, int64_t merged) {
    for (int vectors = I8ConvForm::kMostVectors; vectors > 0; --vectors) {
      if (!form_of(reading).kernels[vectors] || vectors * lanes > merged * spec.channels) continue;
      Blocking blocking = cut(spec, reading, merged, vectors);
      const double cost = cost_of(spec, blocking);
      if (cost >= least) continue;
      best = std::move(blocking);
      least = cost;
    }
  };
  // A merged pixel has whole strides of a transposed convolution, so that all have the same taps.
  for (int64_t merged = spec.kind == ConvKind::kTransposed ? spec.x.stride : 1;; merged *= 2) {
    const bool is_depthwise = spec.kind == ConvKind::kDepthwise;
    if (is_depthwise) consider(Reading::kOwn, merged);
    if (!is_depthwise || spec.channels < lanes) consider(Reading::kShared, merged);
    const int64_t channels = merged * spec.channels;
    if (channels % widest == 0 || channels >= kEnoughBlocks * widest) return best;
  }
}

const I8ConvForm& form_of(Reading reading) {
  return reading == Reading::kShared ? i8_kernels().shared : i8_kernels().own;
}

void Blocking::find_spans(const ConvSpec& spec, int64_t channel, std::vector<Span>& spans) const {
  const int64_t groups = groups_of(spec);
  const int64_t group = channel % spec.channels / (spec.channels / groups);
  // Taps that only ever see padding are dropped, which also bounds the margins.
  const Range useful = {-(pixels - 1) * input_step, spec.x.input};
  spans.clear();
  for (int64_t tap = 0; tap < spec.x.kernel; ++tap) {
    const std::optional<int64_t> column = input_of(spec.kind, spec.x, channel / spec.channels, tap);
    if (!column || !useful.contains(*column)) continue;
    int64_t weight = tap * spec.tap_depth();
    for (size_t i = 0; i < spec.sources.size(); ++i) {
      const ChannelSpan& source = spec.sources[i];
      const int64_t count = source.count / groups;
      spans.push_back({{i, *column * source.pixel_stride + source.first + group * count}, count, weight});
      weight += count;
    }
  }
}

Slot Blocking::slot_of(Slot input, int64_t lane) const {
  if (reading == Reading::kOwn) return {input.source, input.offset - lane};
  return {input.source, floor_div(input.offset, kSharedInputs) * kSharedInputs};
}

}  // namespace tflite_ops
