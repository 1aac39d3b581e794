#include "ops/conv.h"

#include <algorithm>
#include <numeric>

namespace tflite_ops {
namespace {

// The most weights that one sweep along a row uses, so that they stay in a near cache.
constexpr int64_t kPanelBytes = 64 << 10;

int64_t floats_per_vector(const Kernels& kernels) { return kernels.vector_bytes / 4; }

int64_t pixels_to_merge(const ConvSpec& spec, int64_t lanes) {
  if (spec.residual_channels != 0 && spec.residual_channels != spec.channels) return 1;
  if (spec.kind == ConvKind::kTransposed)
    return spec.channels % (2 * lanes) != 0 && spec.x.stride <= 8 ? spec.x.stride : 1;
  if (spec.kind == ConvKind::kDepthwise && spec.x.stride == 1) return lanes / std::gcd(spec.channels, lanes);
  return 1;
}

}  // namespace

int64_t ConvSpec::input_channels() const {
  return std::accumulate(sources.begin(), sources.end(), int64_t{0},
                         [](int64_t sum, const ChannelSpan& span) { return sum + span.count; });
}

Finisher::Finisher(const ConvSpec& spec, int64_t merged)
    : channels_(spec.channels),
      residual_channels_(spec.residual_channels),
      merged_(merged),
      clamp_(spec.clamp) {
  if (spec.slopes.empty()) return;
  slopes_.resize(merged * channels_ + kCacheLine / sizeof(float));
  for (size_t i = 0; i < slopes_.size(); ++i) slopes_[i] = spec.slopes[i % spec.slopes.size()];
}

Epilogue Finisher::at(const ConvData& data, int64_t row, int64_t x, int64_t pixel_step) const {
  return {data.output.row(row) + x * channels_,
          pixel_step * channels_,
          residual_channels_ ? data.residual.row(row) + x * residual_channels_ : nullptr,
          pixel_step * residual_channels_,
          merged_ * residual_channels_,
          slopes_.empty() ? nullptr : slopes_.data(),
          clamp_.active(),
          clamp_.min,
          clamp_.max};
}

Conv::Conv(ConvSpec spec)
    : spec_(std::move(spec)),
      kernels_(best_kernels()),
      merged_(pixels_to_merge(spec_, floats_per_vector(kernels_))),
      finisher_(spec_, merged_) {
  const std::vector<Phase> ys = phases(spec_.y, 1), xs = phases(spec_.x, merged_);
  y_phases_ = ys.size(), x_phases_ = xs.size();
  choose_tile(xs);
  const bool depthwise = spec_.kind == ConvKind::kDepthwise;
  const int64_t channels = merged_ * spec_.channels, blocks = ceil_div(channels, block_channels_);
  int64_t largest_block = 1;
  for (const Phase& y : ys) {
    for (const Phase& x : xs) {
      const int64_t steps =
          depthwise ? y.taps * x.taps : y.taps * x.taps * spec_.input_channels() / tile_->fold;
      const int64_t block_size = count_elements({steps + 1, block_lanes_}, INT32_MAX);
      parts_.push_back({y, x, packed_size_, block_size});
      packed_size_ = count_elements({packed_size_ + blocks * block_size});
      largest_block = std::max(largest_block, block_size);
      most_segments_ = std::max<int64_t>(most_segments_, y.taps * x.taps * spec_.sources.size());
    }
  }
  panel_channels_ = block_channels_ * std::max<int64_t>(kPanelBytes / 4 / largest_block, 1);
  packed_ = Buffer<float>(packed_size_);

  // A depthwise block reads whole vectors, even where the channels end before it does.
  const int64_t last_pixel = depthwise ? ceil_div(blocks * block_channels_, spec_.channels) - 1 : 0;
  for (const Phase& x : xs) {
    if (x.taps == 0) continue;
    const int64_t last = x.input + (x.count - 1) * x.input_step + (x.taps - 1) * x.spacing + last_pixel;
    margins_ = {std::max(margins_.left, -x.input),
                std::max(margins_.right, last + 1 - spec_.input_size(spec_.x))};
  }
}

std::vector<Conv::Phase> Conv::phases(const Axis& axis, int64_t merged) const {
  std::vector<Phase> found;
  if (spec_.kind != ConvKind::kTransposed) {
    found.push_back({0, merged, ceil_div(axis.pooled, merged), -axis.pad, merged * axis.stride, axis.dilation,
                     axis.kernel, 0, 1});
  } else {
    for (int64_t first = 0; first < std::min(axis.stride, axis.full); first += merged) {
      const int64_t at = first + axis.pad, input = ceil_div(at - axis.kernel + 1, axis.stride);
      const int64_t taps = floor_div(at + merged - 1, axis.stride) - input + 1;
      found.push_back({first, axis.stride, ceil_div(axis.full - first, axis.stride), input, 1, 1, taps,
                       at - input * axis.stride, -axis.stride});
    }
  }
  // Taps that only ever see padding are dropped, which also bounds the margins.
  for (Phase& phase : found) {
    const int64_t travel = phase.count * phase.input_step - 1;
    const int64_t skipped = std::max<int64_t>(ceil_div(-phase.input - travel, phase.spacing), 0);
    const int64_t end = std::min(ceil_div(spec_.input_size(axis) - phase.input, phase.spacing), phase.taps);
    phase.input += skipped * phase.spacing, phase.kernel += skipped * phase.kernel_step;
    phase.taps = std::max<int64_t>(end - skipped, 0);
  }
  return found;
}

bool Conv::reads_taps_at_once(const Phase& x) const {
  const ChannelSpan& source = spec_.sources.front();
  return spec_.kind != ConvKind::kDepthwise && spec_.sources.size() == 1 &&
         source.count == source.pixel_stride && x.spacing == 1;
}

void Conv::choose_tile(const std::vector<Phase>& xs) {
  int64_t common_length = 0;
  for (const Phase& x : xs) {
    for (const ChannelSpan& source : spec_.sources) {
      common_length = std::gcd(common_length, reads_taps_at_once(x) ? x.taps * source.count : source.count);
    }
  }
  const bool depthwise = spec_.kind == ConvKind::kDepthwise;
  const int64_t lanes = floats_per_vector(kernels_), channels = merged_ * spec_.channels;
  const double products =
      static_cast<double>(spec_.y.kernel * spec_.x.kernel * (depthwise ? 1 : spec_.input_channels())) /
      static_cast<double>(y_phases_ * x_phases_ * (depthwise ? 1 : merged_));
  double least = 0;
  for (const ConvTile* tile = kernels_.tiles; tile->run; ++tile) {
    const int fold = std::max(tile->fold, 1);
    if (depthwise != (tile->fold == ConvTile::kDepthwise) || common_length % fold != 0) continue;
    // A pixel's cost in multiply-adds. One vector has too few sums to hide their latency, unfolding takes
    // three operations a pair, and a block that is not full leaves by a slower path, unless it is
    // the only one and can overrun into the next pixel.
    const int64_t width = tile->vectors * lanes / fold;
    const double step = tile->vectors == 1 ? 1.3 : tile->vectors + 0.1;
    const double unfolding = 3.0 * tile->vectors * (fold - 1) / fold;
    const bool overruns =
        width >= std::max(lanes, channels) && x_phases_ == 1 && spec_.residual_channels == 0;
    const bool ragged = !overruns && (channels % width != 0 || (width < lanes && channels != width));
    const double cost =
        static_cast<double>(ceil_div(channels, width)) * (products / fold * step + unfolding + 1) +
        (ragged ? 8.0 * static_cast<double>(ceil_div(width, lanes)) : 0);
    if (tile_ && cost >= least) continue;
    tile_ = tile, least = cost, block_lanes_ = tile->vectors * lanes, block_channels_ = width;
  }
}

void Conv::pack(const float* weights, const float* bias) {
  std::fill_n(packed_.get(), packed_size_, 0.0f);
  for (const Part& part : parts_) {
    for (int64_t channel = 0; channel < merged_ * spec_.channels; ++channel) {
      float* lanes = packed_.get() + part.weights + channel / block_channels_ * part.block_size +
                     channel % block_channels_ * (block_lanes_ / block_channels_);
      if (bias) *lanes = bias[channel % spec_.channels];
      pack_channel(part, channel, weights, lanes + block_lanes_);
    }
  }
}

void Conv::pack_channel(const Part& part, int64_t channel, const float* weights, float* lanes) const {
  const bool depthwise = spec_.kind == ConvKind::kDepthwise;
  const int64_t output = channel % spec_.channels, inputs = depthwise ? 1 : spec_.input_channels();
  const int64_t shift = depthwise ? 0 : channel / spec_.channels, fold = block_lanes_ / block_channels_;
  int64_t lane = 0;
  for (int64_t j = 0; j < part.y.taps; ++j) {
    for (int64_t i = 0; i < part.x.taps; ++i) {
      const int64_t y = part.y.kernel + j * part.y.kernel_step,
                    x = part.x.kernel + i * part.x.kernel_step + shift;
      const int64_t cell = y * spec_.x.kernel + x;
      const int64_t first = depthwise ? cell * spec_.channels + output
                                      : (output * spec_.y.kernel * spec_.x.kernel + cell) * inputs;
      for (int64_t input = 0; input < inputs; ++input) {
        if (x >= 0 && x < spec_.x.kernel) lanes[lane] = weights[first + input];
        if (++lane == fold) lane = 0, lanes += block_lanes_;
      }
    }
  }
}

// The segments of output row number `step` of a part. Rows in the padding have none.
int64_t Conv::list_segments(const Part& part, const ConvData& data, int64_t image, int64_t step,
                            Segment* segments) const {
  const Phase &y = part.y, &x = part.x;
  if (x.taps == 0) return 0;
  const bool depthwise = spec_.kind == ConvKind::kDepthwise;
  const int64_t height = spec_.input_size(spec_.y), taps_at_once = reads_taps_at_once(x) ? x.taps : 1;
  int64_t count = 0, weights = block_lanes_;
  for (int64_t j = 0, row = y.input + step * y.input_step; j < y.taps; ++j, row += y.spacing) {
    for (int64_t i = 0; i < x.taps; i += taps_at_once) {
      const Rows* rows = data.sources;
      for (const ChannelSpan& source : spec_.sources) {
        const int64_t length = depthwise ? 1 : taps_at_once * source.count;
        if (row >= 0 && row < height) {
          const float* input = rows->row(image * height + row) +
                               (x.input + i * x.spacing) * source.pixel_stride + source.first;
          segments[count++] = {input, x.input_step * source.pixel_stride, static_cast<int32_t>(length),
                               static_cast<int32_t>(weights)};
        }
        weights += length * block_channels_, ++rows;
      }
    }
  }
  return count;
}

// Whether neighbouring rows can be taken as one long row.
bool Conv::rows_join(const ConvData& data) const {
  const auto pointwise = [](const Axis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0 && axis.full == axis.pooled;
  };
  const auto gapless = [&](const Rows& rows, int64_t channels) {
    return rows.stride == spec_.x.full * channels * 4;
  };
  bool join = pointwise(spec_.y) && pointwise(spec_.x) && spec_.x.full % merged_ == 0 &&
              gapless(data.output, spec_.channels) &&
              (spec_.residual_channels == 0 || gapless(data.residual, spec_.residual_channels));
  for (size_t i = 0; i < spec_.sources.size(); ++i)
    join &= gapless(data.sources[i], spec_.sources[i].pixel_stride);
  return join;
}

void Conv::run(const ConvData& data, Range rows) const {
  const int64_t channels = merged_ * spec_.channels, joined = rows_join(data) ? rows.end - rows.begin : 1;
  for (int64_t first = 0; first < channels; first += panel_channels_) {
    for (int64_t row = rows.begin; row < rows.end; row += joined) {
      run_row(data, row, joined, {first, std::min(first + panel_channels_, channels)});
    }
  }
}

void Conv::run_row(const ConvData& data, int64_t row, int64_t joined, Range channels) const {
  const int64_t height = spec_.output_size(spec_.y), width = spec_.output_size(spec_.x);
  const int64_t image = row / height, y = row % height, y_step = parts_.front().y.step;
  auto* segments = static_cast<Segment*>(data.scratch);
  for (int64_t phase = 0; phase < x_phases_; ++phase) {
    const Part& part = parts_[y % y_step * x_phases_ + phase];
    const int64_t last = part.x.first + (part.x.count - 1) * part.x.step;
    const bool cut_short = last + merged_ > width;
    ConvRun run = {segments,
                   list_segments(part, data, image, y / y_step, segments),
                   joined * part.x.count - cut_short,
                   channels,
                   packed_.get() + part.weights + channels.begin / block_channels_ * part.block_size,
                   part.block_size,
                   finisher_.at(data, row, part.x.first, part.x.step)};
    tile_->run(run);
    if (!cut_short) continue;
    // The row ends within its last merged pixel.
    for (int64_t i = 0; i < run.segment_count; ++i) segments[i].input += run.pixels * segments[i].stride;
    run.pixels = 1;
    run.channels.end = std::min(channels.end, (width - last) * spec_.channels);
    run.epilogue = finisher_.at(data, row, last, part.x.step);
    tile_->run(run);
  }
}

}  // namespace tflite_ops
