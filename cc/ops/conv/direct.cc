#include "ops/conv/direct.h"

#include <algorithm>
#include <bit>

#include "base/platform.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

constexpr int64_t kMostPrefetchedRows = 2;

// Puts one channel's weights, from its `place`th on, in its `fold` lanes of steps that have `lanes` in all.
void spread(const float* weights, int64_t count, int64_t place, int64_t fold, int64_t lanes, float* steps) {
  const int fold_bits = std::countr_zero<uint64_t>(fold);
  for (int64_t first = 0; first < std::min(fold, count); ++first) {
    float* to = steps + ((place + first) >> fold_bits) * lanes + ((place + first) & (fold - 1));
    for (int64_t i = first; i < count; i += fold, to += lanes) *to = weights[i];
  }
}

}  // namespace

DirectConv::DirectConv(ConvSpec spec, bool may_merge)
    : spec_(std::move(spec)),
      tiling_(spec_, may_merge),
      kernel_(f32_kernels().conv(tiling_.tile)),
      epilogue_(spec_, tiling_.merged),
      blocks_(spec_.groups * ceil_div(merged_channels() / spec_.groups, tiling_.block_channels)) {
  int64_t largest_block = 1;
  for (const Phase& y : tiling_.ys) {
    for (const Phase& x : tiling_.xs) {
      const int64_t steps = y.taps * x.taps * spec_.tap_depth() / tiling_.fold;
      const int64_t block_size = count_elements({steps + 1, tiling_.block_lanes}, INT32_MAX);
      parts_.push_back({.y = y,
                        .x = x,
                        .taps = y.taps > 0 ? taps_of(x) : std::vector<Tap>{},
                        .row_size = x.taps * spec_.tap_depth() * tiling_.block_channels,
                        .block_size = block_size,
                        .weights = packed_size_});
      packed_size_ = count_elements({packed_size_ + blocks_ * block_size});
      largest_block = std::max(largest_block, block_size);
      most_segments_ = std::max<int64_t>(most_segments_, y.taps * parts_.back().taps.size());
    }
  }
  cut_panels(std::max<int64_t>(profile().caches.panel_bytes / kFloatBytes / largest_block, 1));
  packed_ = Buffer<float>(packed_size_);
  populate(packed_.get(), weight_bytes());
  if (!tiling_.has_zero_weights(spec_)) return;
  unmerged_ = std::make_unique<DirectConv>(spec_, false);
  most_segments_ = std::max(most_segments_, unmerged_->most_segments_);
}

std::vector<DirectConv::Tap> DirectConv::taps_of(const Phase& x) const {
  const int64_t taps_at_once = reads_taps_at_once(spec_, x) ? x.taps : 1;
  std::vector<Tap> taps;
  int64_t weights = tiling_.block_lanes;  // The bias comes first.
  for (int64_t i = 0; i < x.taps; i += taps_at_once) {
    for (size_t s = 0; s < spec_.sources.size(); ++s) {
      const ChannelSpan& source = spec_.sources[s];
      const int64_t length =
          taps_at_once * (spec_.kind == ConvKind::kDepthwise ? 1 : source.count / spec_.groups);
      taps.push_back({.source = s,
                      .offset = (x.first_input + i * x.tap_spacing) * source.pixel_stride + source.first,
                      .segment = {.stride = x.input_step * source.pixel_stride,
                                  .length = static_cast<int32_t>(length),
                                  .weights = static_cast<int32_t>(weights)}});
      weights += length * tiling_.block_channels;
    }
  }
  return taps;
}

void DirectConv::cut_panels(int64_t blocks_each) {
  const int64_t group_blocks = blocks_ / spec_.groups;
  const int64_t group_channels = merged_channels() / spec_.groups;
  for (int64_t group = 0; group < spec_.groups; ++group) {
    for (int64_t block = 0; block < group_blocks; block += blocks_each) {
      const int64_t first = group * group_channels + block * tiling_.block_channels;
      const int64_t end =
          std::min(first + blocks_each * tiling_.block_channels, (group + 1) * group_channels);
      panels_.push_back({{first, end}, group * group_blocks + block, group * spec_.tap_depth()});
    }
  }
}

// It has no channels if none of its blocks is among these.
DirectConv::Panel DirectConv::part_of(const Panel& panel, Range blocks) const {
  const auto channel_at = [&](int64_t block) {
    const int64_t channel = panel.channels.begin + (block - panel.first_block) * tiling_.block_channels;
    return std::clamp(channel, panel.channels.begin, panel.channels.end);
  };
  return {.channels = {channel_at(blocks.begin), channel_at(blocks.end)},
          .first_block = std::max(panel.first_block, blocks.begin),
          .first_input = panel.first_input};
}

Margins DirectConv::margins() const {
  // A depthwise block reads whole vectors, even where the channels end before it does.
  const int64_t pixels_read =
      spec_.kind == ConvKind::kDepthwise ? ceil_div(blocks_ * tiling_.block_channels, spec_.channels) : 1;
  Margins margins = unmerged_ ? unmerged_->margins() : Margins{};
  for (const Phase& x : tiling_.xs) {
    if (x.taps == 0) continue;
    const int64_t last_tap = x.first_input + (x.outputs - 1) * x.input_step + (x.taps - 1) * x.tap_spacing;
    margins.left = std::max(margins.left, -x.first_input);
    margins.right = std::max(margins.right, last_tap + pixels_read - spec_.x.input);
  }
  return margins;
}

void DirectConv::pack(const float* weights, const float* bias) {
  if (unmerged_) unmerged_->pack(weights, bias);
  for (const Part& part : parts_) {
    for (const Panel& panel : panels_) {
      float* block = packed_.get() + part.weights + panel.first_block * part.block_size;
      for (int64_t first = panel.channels.begin; first < panel.channels.end;
           first += tiling_.block_channels) {
        const Range channels = {first, std::min(first + tiling_.block_channels, panel.channels.end)};
        std::fill_n(block, part.block_size, 0.0f);
        for (int64_t i = 0; bias && i < channels.size(); ++i)
          block[i * tiling_.fold] = bias[(first + i) % spec_.channels];
        pack_block(part, channels, weights, block + tiling_.block_lanes);
        block += part.block_size;
      }
    }
  }
}

// Finds each channel's weights for one of a part's taps. A channel that lacks the tap gets null.
void DirectConv::find_weights(const Part& part, Range channels, int64_t tap, const float* weights,
                              const float** found) const {
  const bool depthwise = spec_.kind == ConvKind::kDepthwise;
  const int64_t cell_step = depthwise ? spec_.channels : spec_.tap_depth();
  const int64_t output_step = depthwise ? 1 : spec_.y.kernel * spec_.x.kernel * cell_step;
  const int64_t y = part.y.first_weight + tap / part.x.taps * part.y.weight_step;
  // Each further pixel of a transposed convolution's merged ones meets the next column of the kernel.
  const int64_t pixel_step = depthwise ? 0 : 1;
  int64_t x = part.x.first_weight + tap % part.x.taps * part.x.weight_step;
  x += channels.begin / spec_.channels * pixel_step;
  int64_t output = channels.begin % spec_.channels;
  for (int64_t i = 0; i < channels.size(); ++i) {
    const bool has_tap = x >= 0 && x < spec_.x.kernel;
    found[i] = has_tap ? weights + output * output_step + (y * spec_.x.kernel + x) * cell_step : nullptr;
    if (++output < spec_.channels) continue;
    output = 0;
    x += pixel_step;
  }
}

void DirectConv::pack_block(const Part& part, Range channels, const float* weights, float* steps) const {
  const int64_t depth = spec_.tap_depth();
  const int64_t lanes = tiling_.block_lanes;
  const float* rows[TileShape::kMostLanes];
  std::fill_n(rows, tiling_.block_channels, nullptr);
  for (int64_t tap = 0; tap < part.y.taps * part.x.taps; ++tap) {
    find_weights(part, channels, tap, weights, rows);
    if (tiling_.fold == 1 && depth > 1) {
      f32_kernels().rows_to_columns({.rows = rows,
                                     .width = lanes,
                                     .length = depth,
                                     .output = steps + tap * depth * lanes,
                                     .output_stride = lanes});
      continue;
    }
    for (int64_t i = 0; i < channels.size(); ++i) {
      if (rows[i]) spread(rows[i], depth, tap * depth, tiling_.fold, lanes, steps + i * tiling_.fold);
    }
  }
}

DirectConv::Row DirectConv::row_at(int64_t index) const {
  const int64_t y = index % spec_.y.output;
  const int64_t phases = tiling_.ys.front().output_step;
  return {
      .index = index, .image = index / spec_.y.output, .y = y, .phase = y % phases, .in_phase = y / phases};
}

void DirectConv::advance(Row& row) const {
  ++row.index;
  if (++row.y == spec_.y.output) {
    row = {.index = row.index, .image = row.image + 1};
  } else if (++row.phase == tiling_.ys.front().output_step) {
    row.phase = 0;
    ++row.in_phase;
  }
}

// Lists the segments of an output row, and counts them. Rows in the padding have none.
int64_t DirectConv::list_segments(const Part& part, const ConvData& data, const Row& row, const Panel& panel,
                                  Segment* segments) const {
  const Phase& y = part.y;
  Segment* next = segments;
  for (int64_t j = 0; j < y.taps; ++j) {
    const int64_t input = y.first_input + row.in_phase * y.input_step + j * y.tap_spacing;
    if (input < 0 || input >= spec_.y.input) continue;
    for (const Tap& tap : part.taps) {
      const float* pixels = data.sources[tap.source].row(row.image * spec_.y.input + input);
      *next++ = {.input = pixels + tap.offset + panel.first_input,
                 .stride = tap.segment.stride,
                 .length = tap.segment.length,
                 .weights = static_cast<int32_t>(tap.segment.weights + j * part.row_size)};
    }
  }
  return next - segments;
}

// Whether neighbouring rows can be taken as one long row.
bool DirectConv::rows_join(const ConvData& data) const {
  if (!spec_.y.is_pointwise() || !spec_.x.is_pointwise()) return false;
  if (tiling_.merged > 1 && spec_.x.input % tiling_.merged != 0) return false;
  const auto gapless = [&](const Rows& rows, int64_t channels) {
    return rows.stride == spec_.x.input * channels * kFloatBytes;
  };
  for (size_t i = 0; i < spec_.sources.size(); ++i) {
    if (!gapless(data.sources[i], spec_.sources[i].pixel_stride)) return false;
  }
  return gapless(data.output, spec_.channels) &&
         (spec_.residual_channels == 0 || gapless(data.residual, spec_.residual_channels));
}

int64_t DirectConv::last_in_line(const ConvData& data, int64_t row) const {
  int64_t last = std::min(data.output.last_in_line(row), data.residual.last_in_line(row));
  for (size_t i = 0; i < spec_.sources.size(); ++i) last = std::min(last, data.sources[i].last_in_line(row));
  return last;
}

void DirectConv::multiply(const float* input, int64_t pixels, float* output) const {
  const Part& part = parts_.front();
  Segment segment = part.taps.front().segment;
  segment.input = input;
  for (const Panel& panel : panels_) {
    // With any field left out, GCC would first clear them all, by an instruction that is slow to start.
    kernel_({.segments = &segment,
             .segment_count = 1,
             .taps_per_stride = 1,
             .pixels = pixels,
             .channels = panel.channels,
             .weights = packed_.get() + panel.first_block * part.block_size,
             .block_size = part.block_size,
             .epilogue = {.output = output,
                          .output_stride = spec_.channels,
                          .residual = nullptr,
                          .residual_stride = 0,
                          .residual_channels = 0,
                          .ops = nullptr,
                          .ops_end = nullptr},
             .prefetches = nullptr,
             .prefetches_end = nullptr});
  }
}

bool DirectConv::reads_only_finite_values(const ConvData& data, Range rows) const {
  const ConvAxis& y = spec_.y;
  int64_t next = 0;  // The first input row that is yet to be looked at.
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    const int64_t top = row / y.output * y.input;
    const int64_t padded = row % y.output + y.pad;
    const int64_t end = top + std::min(floor_div(padded, y.stride) + 1, y.input);
    next = std::max(next, top + std::max<int64_t>(ceil_div(padded - y.kernel + 1, y.stride), 0));
    for (; next < end; ++next) {
      for (size_t s = 0; s < spec_.sources.size(); ++s) {
        const int64_t floats = spec_.x.input * spec_.sources[s].pixel_stride;
        if (!f32_kernels().all_finite(data.sources[s].row(next), floats)) return false;
      }
    }
  }
  return true;
}

void DirectConv::run(const ConvData& data, Range rows) const {
  if (unmerged_ && !reads_only_finite_values(data, rows)) return unmerged_->run(data, rows);
  const bool joins = rows_join(data);
  const Row first = row_at(rows.begin);
  for (const Panel& whole : panels_) {
    const Panel panel = data.channels.count == 1 ? whole : part_of(whole, data.channels.of(blocks_));
    if (panel.channels.size() == 0) continue;
    for (Row row = first; row.index < rows.end;) {
      const int64_t joined =
          joins ? std::min(last_in_line(data, row.index), rows.end - 1) - row.index + 1 : 1;
      run_row(data, row, joined, panel);
      for (int64_t i = 0; i < joined; ++i) advance(row);
    }
  }
}

// Asks for what the next output row will touch first. The processor's own prefetcher starts anew on each
// page, which a narrow layer cannot hide. Returns the end of the list.
Prefetch* DirectConv::list_prefetches(const ConvData& data, const Row& row, Prefetch* next) const {
  const Phase& x = tiling_.xs.front();
  if (data.output_is_cold) *next++ = {data.output.row(row.index + 1), x.output_step * spec_.channels};
  if (data.residual_is_cold)
    *next++ = {data.residual.row(row.index + 1), x.output_step * spec_.residual_channels};
  if (!data.source_is_cold || spec_.kind == ConvKind::kTransposed) return next;
  const ConvAxis& y = spec_.y;
  const int64_t last = row.image * y.input + y.position(row.y + 1, y.kernel - 1);
  for (int64_t i = 0; i < std::min({y.stride, y.kernel, kMostPrefetchedRows}); ++i)
    *next++ = {data.sources[0].row(last - i), x.input_step * spec_.sources[0].pixel_stride};
  return next;
}

void DirectConv::run_row(const ConvData& data, const Row& row, int64_t joined, const Panel& panel) const {
  auto* segments = static_cast<Segment*>(data.scratch);
  Prefetch prefetches[kMostPrefetchedRows + 2];
  const Prefetch* prefetches_end =
      panel.first_block == 0 && data.columns.count == 1 ? list_prefetches(data, row, prefetches) : prefetches;
  for (size_t phase = 0; phase < tiling_.xs.size(); ++phase) {
    const Part& part = parts_[row.phase * tiling_.xs.size() + phase];
    const Range share = data.columns.of(joined * part.x.outputs);
    const int64_t first = part.x.first_output + share.begin * part.x.output_step;
    const int64_t last = part.x.first_output + (part.x.outputs - 1) * part.x.output_step;
    const bool cut_short =
        share.end == part.x.outputs && share.size() > 0 && last + tiling_.merged > spec_.x.output;
    ConvRun run = {.segments = segments,
                   .segment_count = list_segments(part, data, row, panel, segments),
                   .taps_per_stride = part.x.input_step == part.x.tap_spacing ? 1 : 2,
                   .pixels = share.size() - cut_short,
                   .channels = panel.channels,
                   .weights = packed_.get() + part.weights + panel.first_block * part.block_size,
                   .block_size = part.block_size,
                   .epilogue = epilogue_.at(data, row.index, first, part.x.output_step),
                   .prefetches = prefetches,
                   .prefetches_end = phase == 0 ? prefetches_end : prefetches};
    const auto skip = [&](int64_t pixels) {
      for (int64_t i = 0; i < run.segment_count; ++i) segments[i].input += pixels * segments[i].stride;
    };
    if (share.begin > 0) skip(share.begin);
    kernel_(run);
    if (!cut_short) continue;
    // The row ends within its last merged pixel.
    skip(run.pixels);
    run.pixels = 1;
    run.channels.end = std::min(run.channels.end, (spec_.x.output - last) * spec_.channels);
    run.epilogue = epilogue_.at(data, row.index, last, part.x.output_step);
    kernel_(run);
  }
}

}  // namespace tflite_ops
