#include "ops/conv/fresh_points.h"

#include <algorithm>

#include "base/platform.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

// The point that counts once in every output, and so can carry the bias.
constexpr int kUnitPoint = kWinogradPoints + 1;

constexpr PointwiseOp kAccumulate = {.kind = PointwiseKind::kAddResidual};

// The widest with no fold, of those that a power of two of channels fills.
size_t widest_tile() {
  const auto width = [](const TileShape& tile) {
    return tile.fold == 1 && tile.vectors % 2 == 0 ? tile.vectors : 0;
  };
  return std::ranges::max_element(profile().tiles, {}, width) - profile().tiles;
}

}  // namespace

FreshPoints::FreshPoints(const ConvSpec& spec, const float* weights, const float* bias)
    : inputs_(spec.input_channels()),
      channels_(spec.channels),
      tile_(widest_tile()),
      block_channels_(profile().tiles[tile_].vectors * f32_kernels().lanes),
      blocks_(ceil_div(channels_, block_channels_)),
      block_size_((1 + kMostDepth) * block_channels_),
      taps_(weight_bytes() / kFloatBytes),
      bias_(bias, bias + channels_) {
  int64_t before = 0;
  for (size_t s = 0; s < spec.sources.size(); before += spec.sources[s++].count) {
    const ChannelSpan& source = spec.sources[s];
    for (Share share = {.count = ceil_div(source.count, kMostDepth)}; share.index < share.count;
         ++share.index) {
      const Range part = share.of(source.count);
      chunks_.push_back({s,
                         {source.first + part.begin, part.size(), source.pixel_stride},
                         before + part.begin,
                         spec.doubled_source == s});
    }
  }
  bias_.resize(blocks_ * block_channels_);
  populate(taps_.get(), weight_bytes());
  for (int64_t block = 0; block < blocks_; ++block) pack(block, weights);
}

void FreshPoints::pack(int64_t block, const float* weights) {
  const Range channels = channels_of({block, block + 1});
  const float* rows[TileShape::kMostLanes] = {};
  for (int tap = 0; tap < kWinogradTaps; ++tap) {
    for (int64_t i = 0; i < channels.size(); ++i)
      rows[i] = weights + ((channels.begin + i) * kWinogradTaps + tap) * inputs_;
    f32_kernels().rows_to_columns({.rows = rows,
                                   .width = block_channels_,
                                   .length = inputs_,
                                   .output = taps_of(block, 0) + tap * block_channels_,
                                   .output_stride = kWinogradTaps * block_channels_});
  }
}

float* FreshPoints::taps_of(int64_t block, int64_t input) const {
  return taps_.get() + (block * inputs_ + input) * kWinogradTaps * block_channels_;
}

void FreshPoints::evaluate(const Chunk& chunk, int64_t block, float* points) const {
  for (int point = 0; point < kPoints; ++point)
    std::fill_n(points + point * block_size_, block_channels_, 0.0f);
  if (chunk.first_input == 0)
    std::copy_n(&bias_[block * block_channels_], block_channels_, points + kUnitPoint * block_size_);
  f32_kernels().weights_to_points({.taps = taps_of(block, chunk.first_input),
                                   .inputs = chunk.span.count,
                                   .outputs = block_channels_,
                                   .points = points + block_channels_,
                                   .point_stride = block_size_});
}

void FreshPoints::multiply(const Chunk& chunk, Range blocks, const PointPlanes& terms, int64_t tiles,
                           const PointPlanes& products, float* scratch) const {
  ConvKernel* kernel = f32_kernels().conv(tile_);
  const bool adds = chunk.first_input > 0;
  Segment segment = {.stride = terms.tile_stride,
                     .length = static_cast<int32_t>(chunk.span.count),
                     .weights = static_cast<int32_t>(block_channels_)};
  // The next block's taps come from memory while this one is multiplied.
  const int64_t block_taps = chunk.span.count * kWinogradTaps * block_channels_;
  const int points = chunk.is_doubled ? kWinogradTaps : kPoints;
  Prefetch next = {.stride = ceil_div(block_taps, points * tiles)};
  ConvRun run = {.segments = &segment,
                 .segment_count = 1,
                 .pixels = tiles,
                 .epilogue = {.output_stride = products.tile_stride,
                              .residual_stride = products.tile_stride,
                              .residual_channels = adds ? channels_ : 0,
                              .ops = &kAccumulate,
                              .ops_end = &kAccumulate + adds},
                 .prefetches = &next,
                 .prefetches_end = &next + 1};
  for (int64_t block = blocks.begin; block < blocks.end; ++block) {
    evaluate(chunk, block, scratch);
    run.channels = channels_of({block, block + 1});
    next.first = taps_of(block + 1 < blocks.end ? block + 1 : block, chunk.first_input);
    for (int point = 0; point < kPoints; ++point) {
      const bool is_lost = chunk.is_doubled && is_lost_to_doubling(point);
      if (is_lost && adds) continue;
      run.segment_count = is_lost ? 0 : 1;  // With none, it writes zeros.
      segment.input = terms.first + point * terms.point_stride;
      run.weights = scratch + point * block_size_;
      run.epilogue.output = products.first + point * products.point_stride;
      run.epilogue.residual = run.epilogue.output;
      kernel(run);
      if (!is_lost) next.first += block_taps / points;
    }
  }
}

}  // namespace tflite_ops
