#include "ops/conv/tiling.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// With more, the merged pixels' weights would be mostly zeros.
constexpr int64_t kMostMergedPhases = 8;

// With fewer, the tiles of a dilated phase would be too short.
constexpr int64_t kLeastPhaseOutputs = 8;

bool phases_share_taps(const ConvAxis& transposed) {
  return transposed.kernel % transposed.stride == 0 && transposed.pad % transposed.stride == 0;
}

int64_t pixels_to_merge(const ConvSpec& spec, int64_t lanes) {
  if (spec.residual_channels != 0 && spec.residual_channels != spec.channels) return 1;
  if (spec.kind == ConvKind::kDepthwise && spec.x.stride == 1) return lanes / std::gcd(spec.channels, lanes);
  // Two vectors are a better tile than one, but not at the price of zero weights.
  const bool fills_tiles = spec.channels % (phases_share_taps(spec.x) ? 2 * lanes : lanes) == 0;
  if (spec.kind == ConvKind::kTransposed && !fills_tiles && spec.x.stride <= kMostMergedPhases)
    return spec.x.stride;
  return 1;
}

Phase ordinary_phase(const ConvAxis& axis, int64_t merged) {
  return {.first_output = 0,
          .output_step = merged,
          .outputs = ceil_div(axis.output, merged),
          .first_input = -axis.pad,
          .input_step = merged * axis.stride,
          .tap_spacing = axis.dilation,
          .taps = axis.kernel,
          .first_weight = 0,
          .weight_step = 1};
}

Phase transposed_phase(const ConvAxis& axis, int64_t first_output, int64_t merged) {
  // Input i reaches this output with weight `padded - i * stride`, if the kernel has one there.
  const int64_t padded = first_output + axis.pad;
  const int64_t first_input = ceil_div(padded - axis.kernel + 1, axis.stride);
  const int64_t last_input = floor_div(padded + merged - 1, axis.stride);
  return {.first_output = first_output,
          .output_step = axis.stride,
          .outputs = ceil_div(axis.output - first_output, axis.stride),
          .first_input = first_input,
          .input_step = 1,
          .tap_spacing = 1,
          .taps = last_input - first_input + 1,
          .first_weight = padded - first_input * axis.stride,
          .weight_step = -axis.stride};
}

// Drops the taps that only ever see padding, which also bounds the margins.
Phase without_idle_taps(Phase phase, int64_t input_size) {
  const int64_t travel = phase.outputs * phase.input_step - 1;
  const int64_t skipped = std::max<int64_t>(ceil_div(-phase.first_input - travel, phase.tap_spacing), 0);
  const int64_t end = std::min(ceil_div(input_size - phase.first_input, phase.tap_spacing), phase.taps);
  phase.first_input += skipped * phase.tap_spacing;
  phase.first_weight += skipped * phase.weight_step;
  phase.taps = std::max<int64_t>(end - skipped, 0);
  return phase;
}

// Outputs that are a dilation apart share their inputs.
std::vector<Phase> dilated_phases(const ConvAxis& axis) {
  std::vector<Phase> phases;
  for (int64_t first = 0; first < axis.dilation; ++first) {
    Phase phase = ordinary_phase(axis, axis.dilation);
    phase.first_output = first;
    phase.first_input += first;
    phase.outputs = ceil_div(axis.output - first, axis.dilation);
    phases.push_back(without_idle_taps(phase, axis.input));
  }
  return phases;
}

bool gains_from_dilated_phases(const ConvSpec& spec, int64_t merged) {
  const ConvAxis& x = spec.x;
  return spec.kind == ConvKind::kDepthwise && merged == 1 && x.stride == 1 && x.dilation > 1 &&
         x.dilation <= kMostMergedPhases && x.output >= kLeastPhaseOutputs * x.dilation;
}

std::vector<Phase> phases_of(ConvKind kind, const ConvAxis& axis, int64_t merged) {
  if (kind != ConvKind::kTransposed) return {without_idle_taps(ordinary_phase(axis, merged), axis.input)};
  std::vector<Phase> phases;
  for (int64_t first = 0; first < std::min(axis.stride, axis.output); first += merged)
    phases.push_back(without_idle_taps(transposed_phase(axis, first, merged), axis.input));
  return phases;
}

// A fold must divide the length of every segment.
int64_t common_segment_length(const ConvSpec& spec, const std::vector<Phase>& xs) {
  int64_t common = 0;
  for (const Phase& x : xs) {
    for (const ChannelSpan& source : spec.sources)
      common =
          std::gcd(common, reads_taps_at_once(spec, x) ? x.taps * source.count : source.count / spec.groups);
  }
  return common;
}

// What a step costs each pixel of a row for the small tiles at its end, which wait for their few sums.
double waiting_at_end(size_t tile, int64_t row) {
  const TileShape& shape = profile().tiles[tile];
  const int most = f32_kernels().tile_pixels(tile);
  int64_t left = row % most;
  double waiting = 0;
  for (int pixels = shape.pixels_after(most); left > 0; pixels = shape.pixels_after(pixels)) {
    if (left < pixels) continue;
    waiting += std::max(profile().costs.least_step - pixels * shape.vectors, 0.0);
    left -= pixels;
  }
  return waiting / static_cast<double>(std::max<int64_t>(row, 1));
}

// What one merged pixel costs with this tile, in vector multiply-adds.
double cost_of(size_t number, const ConvSpec& spec, const Tiling& tiling) {
  const TileShape& tile = profile().tiles[number];
  const Costs& costs = profile().costs;
  const int64_t lanes = f32_kernels().lanes;
  const int fold = std::max(tile.fold, 1);
  const int64_t width = tile.vectors * lanes / fold;
  const int64_t channels = tiling.merged * spec.channels / spec.groups;

  const size_t phases =
      tiling.ys.size() * tiling.xs.size() * (spec.kind == ConvKind::kDepthwise ? 1 : tiling.merged);
  const double steps = static_cast<double>(spec.y.kernel * spec.x.kernel * spec.tap_depth()) /
                       static_cast<double>(phases) / fold;
  const double full_step = tile.vectors == 1 ? costs.lone_vector_step : tile.vectors + costs.step_overhead;
  const double step = full_step + waiting_at_end(number, tiling.xs.empty() ? 0 : tiling.xs.front().outputs);
  const double unfolding = costs.unfolding_a_pair * tile.vectors * (fold - 1) / fold;
  const double blocks = static_cast<double>(ceil_div(channels, width));

  // A pixel's only block need not be full, as it can overrun into the next pixel.
  const bool overruns = width % lanes == 0 && width >= channels && tiling.xs.size() == 1 &&
                        spec.residual_channels == 0 && spec.groups == 1;
  const bool fills_vectors = channels % width == 0 && (width % lanes == 0 || channels * spec.groups == width);
  const double ragged_blocks = overruns || fills_vectors ? 0 : width % lanes == 0 ? 1 : blocks;
  const double ragged = ragged_blocks * costs.ragged_vector * static_cast<double>(ceil_div(width, lanes));
  return blocks * (steps * step + unfolding + 1) + ragged;
}

size_t cheapest_tile(const ConvSpec& spec, const Tiling& tiling) {
  const int64_t segment_length = common_segment_length(spec, tiling.xs);
  size_t cheapest = 0;
  double least = std::numeric_limits<double>::infinity();
  for (size_t i = 0; i < Profile::kMostTiles; ++i) {
    const TileShape& tile = profile().tiles[i];
    const bool fits = spec.kind == ConvKind::kDepthwise
                          ? tile.fold == TileShape::kDepthwise
                          : tile.fold != TileShape::kDepthwise && segment_length % tile.fold == 0;
    if (tile.vectors == 0 || !fits) continue;
    const double cost = cost_of(i, spec, tiling);
    if (cost >= least) continue;
    cheapest = i;
    least = cost;
  }
  return cheapest;
}

}  // namespace

Tiling::Tiling(const ConvSpec& spec, bool may_merge)
    : merged(may_merge ? pixels_to_merge(spec, f32_kernels().lanes) : 1),
      ys(phases_of(spec.kind, spec.y, 1)),
      xs(gains_from_dilated_phases(spec, merged) ? dilated_phases(spec.x)
                                                 : phases_of(spec.kind, spec.x, merged)) {
  tile = cheapest_tile(spec, *this);
  const TileShape& shape = profile().tiles[tile];
  fold = std::max(shape.fold, 1);
  block_lanes = shape.vectors * f32_kernels().lanes;
  block_channels = block_lanes / fold;
}

bool Tiling::has_zero_weights(const ConvSpec& spec) const {
  return spec.kind == ConvKind::kTransposed && merged > 1 && !phases_share_taps(spec.x);
}

bool reads_taps_at_once(const ConvSpec& spec, const Phase& x) {
  if (spec.kind == ConvKind::kDepthwise) {
    const bool shares_inputs = x.input_step == x.tap_spacing || x.input_step == 2 * x.tap_spacing;
    return shares_inputs && (x.taps == 3 || x.taps == 5);
  }
  return spec.groups == 1 && spec.sources.size() == 1 && spec.sources[0].is_all() && x.tap_spacing == 1;
}

}  // namespace tflite_ops
