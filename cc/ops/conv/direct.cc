#include "ops/conv/direct.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

constexpr int64_t kMostPrefetchedRows = 2;

}  // namespace

DirectConv::DirectConv(ConvSpec spec, bool may_merge)
    : spec_(std::move(spec)),
      tiling_(spec_, may_merge),
      kernel_(f32_kernels().conv(tiling_.tile)),
      epilogue_(spec_, tiling_.merged) {
  int64_t largest_block = 1;
  for (const Phase& y : tiling_.ys) {
    for (const Phase& x : tiling_.xs) {
      const int64_t steps = y.taps * x.taps * spec_.tap_depth() / tiling_.fold;
      const int64_t block_size = count_elements({steps + 1, tiling_.block_lanes}, INT32_MAX);
      parts_.push_back({.y = y, .x = x, .weights = packed_size_, .block_size = block_size});
      packed_size_ = count_elements({packed_size_ + blocks() * block_size});
      largest_block = std::max(largest_block, block_size);
      most_segments_ = std::max<int64_t>(most_segments_, y.taps * x.taps * spec_.sources.size());
    }
  }
  panel_blocks_ = std::max<int64_t>(profile().caches.panel_bytes / kFloatBytes / largest_block, 1);
  panel_channels_ = tiling_.block_channels * panel_blocks_;
  packed_ = Buffer<float>(packed_size_);
  if (!tiling_.has_zero_weights(spec_)) return;
  unmerged_ = std::make_unique<DirectConv>(spec_, false);
  most_segments_ = std::max(most_segments_, unmerged_->most_segments_);
}

Margins DirectConv::margins() const {
  // A depthwise block reads whole vectors, even where the channels end before it does.
  const int64_t pixels_read =
      spec_.kind == ConvKind::kDepthwise ? ceil_div(blocks() * tiling_.block_channels, spec_.channels) : 1;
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
  std::fill_n(packed_.get(), packed_size_, 0.0f);
  for (const Part& part : parts_) {
    for (int64_t channel = 0; channel < merged_channels(); ++channel) {
      float* block = packed_.get() + part.weights + block_of(channel) * part.block_size;
      float* lanes = block + channel % group_channels() % tiling_.block_channels * tiling_.fold;
      if (bias) *lanes = bias[channel % spec_.channels];
      pack_channel(part, channel, weights, lanes + tiling_.block_lanes);
    }
  }
}

// `lanes` are those of this channel in the block's first step.
void DirectConv::pack_channel(const Part& part, int64_t channel, const float* weights, float* lanes) const {
  const bool depthwise = spec_.kind == ConvKind::kDepthwise;
  const int64_t output = channel % spec_.channels;
  const int64_t depth = spec_.tap_depth();
  // Each further pixel of a transposed convolution's merged ones meets the next column of the kernel.
  const int64_t shift = depthwise ? 0 : channel / spec_.channels;
  int64_t lane = 0;
  for (int64_t j = 0; j < part.y.taps; ++j) {
    for (int64_t i = 0; i < part.x.taps; ++i) {
      const int64_t y = part.y.first_weight + j * part.y.weight_step;
      const int64_t x = part.x.first_weight + i * part.x.weight_step + shift;
      const int64_t cell = y * spec_.x.kernel + x;
      const int64_t first = depthwise ? cell * spec_.channels + output
                                      : (output * spec_.y.kernel * spec_.x.kernel + cell) * depth;
      for (int64_t input = 0; input < depth; ++input) {
        if (x >= 0 && x < spec_.x.kernel) lanes[lane] = weights[first + input];
        if (++lane < tiling_.fold) continue;
        lane = 0;
        lanes += tiling_.block_lanes;
      }
    }
  }
}

// Lists the segments of a part's output row number `output`, and counts them. Rows in the padding have none.
int64_t DirectConv::list_segments(const Part& part, const ConvData& data, int64_t image, int64_t output,
                                  int64_t group, Segment* segments) const {
  const Phase& y = part.y;
  const Phase& x = part.x;
  const int64_t taps_at_once = reads_taps_at_once(spec_, x) ? x.taps : 1;
  int64_t count = 0;
  int64_t weights = tiling_.block_lanes;  // The bias comes first.
  for (int64_t j = 0; j < y.taps; ++j) {
    const int64_t row = y.first_input + output * y.input_step + j * y.tap_spacing;
    for (int64_t i = 0; i < x.taps; i += taps_at_once) {
      const int64_t column = x.first_input + i * x.tap_spacing;
      for (size_t s = 0; s < spec_.sources.size(); ++s) {
        const ChannelSpan& source = spec_.sources[s];
        const int64_t length =
            taps_at_once * (spec_.kind == ConvKind::kDepthwise ? 1 : source.count / spec_.groups);
        if (row >= 0 && row < spec_.y.input) {
          const float* pixels = data.sources[s].row(image * spec_.y.input + row);
          segments[count++] = {.input = pixels + column * source.pixel_stride + source.first + group * length,
                               .stride = x.input_step * source.pixel_stride,
                               .length = static_cast<int32_t>(length),
                               .weights = static_cast<int32_t>(weights)};
        }
        weights += length * tiling_.block_channels;
      }
    }
  }
  return count;
}

// Whether neighbouring rows can be taken as one long row.
bool DirectConv::rows_join(const ConvData& data) const {
  if (!spec_.y.is_pointwise() || !spec_.x.is_pointwise() || spec_.x.input % tiling_.merged != 0) return false;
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
  const ChannelSpan& source = spec_.sources.front();
  const Segment segment = {.input = input,
                           .stride = source.pixel_stride,
                           .length = static_cast<int32_t>(source.count),
                           .weights = static_cast<int32_t>(tiling_.block_lanes)};
  ConvRun run = {.segments = &segment,
                 .segment_count = 1,
                 .pixels = pixels,
                 .weights = packed_.get(),
                 .block_size = parts_.front().block_size,
                 .epilogue = {.output = output, .output_stride = spec_.channels}};
  for (int64_t first = 0; first < spec_.channels; first += panel_channels_) {
    run.channels = {first, std::min(first + panel_channels_, spec_.channels)};
    kernel_(run);
    run.weights += panel_blocks_ * run.block_size;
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
  for (Range panel{}; panel.end < merged_channels();) {
    panel = {panel.end, std::min(panel.end + panel_channels_, round_up(panel.end + 1, group_channels()))};
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t joined = joins ? std::min(last_in_line(data, row), rows.end - 1) - row + 1 : 1;
      run_row(data, row, joined, panel);
      row += joined;
    }
  }
}

// Asks for what the next output row will touch first. The processor's own prefetcher starts anew on each page,
// which a narrow layer cannot hide. Returns the end of the list.
Prefetch* DirectConv::list_prefetches(const ConvData& data, int64_t row, Prefetch* next) const {
  const Phase& x = tiling_.xs.front();
  if (data.output_is_cold) *next++ = {data.output.row(row + 1), x.output_step * spec_.channels};
  if (!data.source_is_cold || spec_.kind == ConvKind::kTransposed) return next;
  const ConvAxis& y = spec_.y;
  const int64_t last = row / y.output * y.input + y.position(row % y.output + 1, y.kernel - 1);
  for (int64_t i = 0; i < std::min({y.stride, y.kernel, kMostPrefetchedRows}); ++i)
    *next++ = {data.sources[0].row(last - i), x.input_step * spec_.sources[0].pixel_stride};
  return next;
}

void DirectConv::run_row(const ConvData& data, int64_t row, int64_t joined, Range channels) const {
  const int64_t image = row / spec_.y.output;
  const int64_t y = row % spec_.y.output;
  const int64_t y_step = tiling_.ys.front().output_step;
  auto* segments = static_cast<Segment*>(data.scratch);
  Prefetch prefetches[kMostPrefetchedRows + 1];
  const Prefetch* prefetches_end = channels.begin == 0 ? list_prefetches(data, row, prefetches) : prefetches;
  for (size_t phase = 0; phase < tiling_.xs.size(); ++phase) {
    const Part& part = parts_[y % y_step * tiling_.xs.size() + phase];
    const int64_t last = part.x.first_output + (part.x.outputs - 1) * part.x.output_step;
    const bool cut_short = last + tiling_.merged > spec_.x.output;
    const int64_t group = channels.begin / group_channels();
    ConvRun run = {.segments = segments,
                   .segment_count = list_segments(part, data, image, y / y_step, group, segments),
                   .taps_per_stride = part.x.input_step == part.x.tap_spacing ? 1 : 2,
                   .pixels = joined * part.x.outputs - cut_short,
                   .channels = channels,
                   .weights = packed_.get() + part.weights + block_of(channels.begin) * part.block_size,
                   .block_size = part.block_size,
                   .epilogue = epilogue_.at(data, row, part.x.first_output, part.x.output_step),
.prefetches = prefetches, .prefetches_end = phase == 0 ? prefetches_end : prefetches};
    kernel_(run);
    if (!cut_short) continue;
    // The row ends within its last merged pixel.
    for (int64_t i = 0; i < run.segment_count; ++i) segments[i].input += run.pixels * segments[i].stride;
    run.pixels = 1;
    run.channels.end = std::min(channels.end, (spec_.x.output - last) * spec_.channels);
    run.epilogue = epilogue_.at(data, row, last, part.x.output_step);
    kernel_(run);
  }
}

}  // namespace tflite_ops
