#include "ops/conv/winograd.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

constexpr int64_t kPieceTaps = 3;
constexpr int64_t kMostTaps = 15;

// With more pairs of input and output channels, the larger weights would show in peak memory, unless the
// layer's input and output are large too.
constexpr int64_t kFewPairs = 128 * 128;
constexpr int64_t kMostWeightsPerElement = 4;

constexpr double kMostRelativeCost = 0.9;

// A multiple of the pixels of every tile of the direct kernel. Weights that come from far get two of these.
constexpr int64_t kLeastBatch = 24;
constexpr int64_t kMostStoredBatch = 2 * kLeastBatch;
// Fresh weights are evaluated anew for each batch, which costs as much as a few more tiles.
constexpr int64_t kMostBatch = 4 * kLeastBatch;
constexpr double kTilesPerEvaluation = 5;

// The point that counts once in every output, and so can carry the bias.
int unit_point(int points) { return points > 1 ? 1 : 0; }

// An odd number of cache lines, so that the same place in each falls into a set of its own.
int64_t odd_lines(int64_t floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

bool has_large_weights(const ConvSpec& spec) {
  const int64_t pairs = spec.input_channels() * spec.channels;
  const int64_t elements =
      spec.y.input * spec.x.input * spec.input_channels() + spec.y.output * spec.x.output * spec.channels;
  return pairs > kFewPairs && pairs * spec.y.kernel * spec.x.kernel > kMostWeightsPerElement * elements;
}

int64_t doubled_channels(const ConvSpec& spec) {
  return spec.doubled_source ? spec.sources[*spec.doubled_source].count : 0;
}

// The taps that one output reads, on average, without those in the padding.
double mean_real_taps(const ConvAxis& axis) {
  int64_t sum = 0;
  for (int64_t at = 0; at < axis.output; ++at) sum += std::max<int64_t>(axis.real_taps(at).size(), 0);
  return static_cast<double>(sum) / static_cast<double>(axis.output);
}

}  // namespace

WinogradConv::Pieces::Pieces(const ConvAxis& axis)
    : outputs(axis.kernel > 1 ? 2 : 1), points(axis.kernel > 1 ? kWinogradPoints : 1) {
  const int64_t span = axis.dilation * outputs;
  tiles = axis.output / span * axis.dilation + std::min(axis.output % span, axis.dilation);
  for (int64_t first = 0; first < axis.kernel; first += kPieceTaps) {
    Piece& piece = pieces.emplace_back(Piece{.first_tap = first});
    const auto add = [&](int point, float g0, float g1, float g2) {
      piece.terms.push_back({.point = point, .place = terms[point]++, .factors = {g0, g1, g2}});
      ++all_terms;
    };
    const int64_t taps = std::min(axis.kernel - first, kPieceTaps);
    if (axis.kernel == 1) {
      add(0, 1, 0, 0);
    } else if (taps == 1) {
      add(1, 1, 0, 0);
      add(3, 1, 0, 0);
    } else if (taps == 2) {
      add(0, 1, 0, 0);
      add(1, 1, 1, 0);
      add(3, 0, 1, 0);
    } else {
      add(0, 1, 0, 0);
      add(1, 0.5, 0.5, 0.5);
      add(2, 0.5, -0.5, 0.5);
      add(3, 0, 0, 1);
    }
  }
}

bool WinogradConv::suits(const ConvSpec& spec) {
  const auto applies = [](const ConvAxis& axis) {
    const bool fills_all_points = axis.kernel == 1 || axis.kernel >= kPieceTaps;
    return axis.stride == 1 && fills_all_points && axis.kernel <= kMostTaps && axis.output > 0;
  };
  if (spec.kind != ConvKind::kDense || !applies(spec.y) || !applies(spec.x)) return false;
  for (const ChannelSpan& source : spec.sources) {
    if (source.count < f32_kernels().lanes) return false;
  }
  if (has_large_weights(spec) && (spec.y.kernel != kPieceTaps || spec.x.kernel != kPieceTaps)) return false;
  return relative_cost(spec) < kMostRelativeCost;
}

bool WinogradConv::could_double(const ConvSpec& spec) {
  const auto is_aligned = [](const ConvAxis& axis) {
    return axis.kernel == kPieceTaps && axis.dilation == 1 && axis.pad == 1 && axis.output == axis.input;
  };
  return is_aligned(spec.y) && is_aligned(spec.x);
}

double WinogradConv::relative_cost(const ConvSpec& spec) {
  const Pieces y(spec.y);
  const Pieces x(spec.x);
  const auto inputs = static_cast<double>(spec.input_channels());
  const auto outputs = static_cast<double>(spec.channels);
  const auto lost =
      static_cast<double>(doubled_channels(spec) * (kWinogradPoints * kWinogradPoints - kWinogradTaps));
  const double terms = static_cast<double>(y.all_terms * x.all_terms) * inputs - lost;
  const double transforms = profile().costs.winograd_transform * (terms + y.points * x.points * outputs);
  const double tiles =
      static_cast<double>(y.tiles * x.tiles) + (has_large_weights(spec) ? kTilesPerEvaluation : 0);
  // The direct form skips rows of the padding, but not columns.
  const double direct = spec.products() * mean_real_taps(spec.y) / static_cast<double>(spec.y.kernel);
  return tiles * (terms * outputs + transforms) / std::max(direct, 1.0);
}

WinogradConv::WinogradConv(ConvSpec spec, const float* weights, const float* bias)
    : spec_(std::move(spec)),
      kernels_(f32_kernels()),
      y_(spec_.y),
      x_(spec_.x),
      epilogue_(spec_, 1),
      inputs_(spec_.input_channels()) {
  for (const ChannelSpan& source : spec_.sources)
    zeros_.resize(std::max<size_t>(zeros_.size(), spec_.x.input * source.pixel_stride + source.count));
  if (has_large_weights(spec_)) {
    fresh_.emplace(spec_, weights, bias);
    const int64_t tiles = y_.tiles * x_.tiles;
    batch_ = ceil_div(tiles, ceil_div(tiles, kMostBatch));
    term_stride_ = odd_lines(FreshPoints::kMostDepth);
    plane_ = odd_lines(batch_ * term_stride_);
    product_plane_ = odd_lines(batch_ * spec_.channels + kLineFloats);
    list_term_offsets();
    return;
  }
  const int64_t terms = y_.all_terms * x_.all_terms * inputs_;
  batch_ =
      terms * spec_.channels * kFloatBytes > profile().caches.task_bytes ? kMostStoredBatch : kLeastBatch;
  term_stride_ = depth_of(unit_point(y_.points), unit_point(x_.points));  // The most of any point.
  plane_ = odd_lines(batch_ * std::max(term_stride_, spec_.channels) + kLineFloats);
  list_term_offsets();
  pack(weights, bias);
}

void WinogradConv::list_term_offsets() {
  for (const Piece& rows : y_.pieces) {
    for (const Piece& columns : x_.pieces) {
      for (const Term& y : rows.terms) {
        for (const Term& x : columns.terms) {
          const int64_t point = y.point * x_.points + x.point;
          term_offsets_.push_back(point * plane_ + (y.place * x_.terms[x.point] + x.place) * inputs_);
        }
      }
    }
  }
  for (int point = 0; spec_.doubled_source && point < y_.points * x_.points; ++point) {
    if (!is_lost_to_doubling(point)) doubled_offsets_.push_back(term_offsets_[point]);
  }
}

// Those of a point's terms that can be other than zero.
Range WinogradConv::terms_of(int point) const {
  const int64_t depth = depth_of(point / x_.points, point % x_.points);
  const int64_t lost = is_lost_to_doubling(point) ? doubled_channels(spec_) : 0;
  return spec_.doubled_source == 0 ? Range{lost, depth} : Range{0, depth - lost};
}

int64_t WinogradConv::depth_of(int row_point, int column_point) const {
  return y_.terms[row_point] * x_.terms[column_point] * inputs_;
}

void WinogradConv::pack(const float* weights, const float* bias) {
  const int64_t kernel_size = spec_.y.kernel * spec_.x.kernel * inputs_;
  std::vector<float> evaluated;
  const int bias_point = unit_point(y_.points) * x_.points + unit_point(x_.points);
  for (int point = 0; point < y_.points * x_.points; ++point) {
    const Range terms = terms_of(point);
    std::optional<DirectConv>& conv = points_.emplace_back(Point{.first_term = terms.begin}).conv;
    if (terms.size() == 0) continue;
    const int64_t depth = depth_of(point / x_.points, point % x_.points);
    evaluated.assign(spec_.channels * terms.size(), 0);
    // With a doubled source each term is an input, and otherwise they all count.
    const int64_t inputs = inputs_ - (depth - terms.size());
    for (int64_t output = 0; output < spec_.channels; ++output)
      evaluate_weights(weights + output * kernel_size + terms.begin, inputs, point,
                       &evaluated[output * terms.size()]);
    conv.emplace(ConvSpec{.x = {.input = batch_, .output = batch_},
                          .sources = {{.first = 0, .count = terms.size(), .pixel_stride = term_stride_}},
                          .channels = spec_.channels});
    conv->pack(evaluated.data(), point == bias_point ? bias : nullptr);
  }
}

// Adds one output channel's weights for the terms of one point, from the first `inputs` of each tap.
void WinogradConv::evaluate_weights(const float* kernel, int64_t inputs, int point, float* terms) const {
  const int row_point = point / x_.points;
  const int column_point = point % x_.points;
  const auto for_each_tap = [](const Pieces& axis, int point, auto visit) {
    for (const Piece& piece : axis.pieces) {
      for (const Term& term : piece.terms) {
        for (int tap = 0; term.point == point && tap < kPieceTaps; ++tap) {
          if (term.factors[tap] != 0) visit(term.place, piece.first_tap + tap, term.factors[tap]);
        }
      }
    }
  };
  for_each_tap(y_, row_point, [&](int row_place, int64_t y, float row_factor) {
    for_each_tap(x_, column_point, [&](int column_place, int64_t x, float column_factor) {
      kernels_.add_multiple(kernel + (y * spec_.x.kernel + x) * inputs_, row_factor * column_factor,
                            terms + (row_place * x_.terms[column_point] + column_place) * inputs_, inputs);
    });
  });
}

int64_t WinogradConv::weight_bytes() const {
  int64_t sum = fresh_ ? fresh_->weight_bytes() : 0;
  for (const Point& point : points_) sum += point.conv ? point.conv->weight_bytes() : 0;
  return sum;
}

int64_t WinogradConv::scratch_bytes() const {
  const int64_t points = y_.points * x_.points;
  if (fresh_) return points * (plane_ + product_plane_) * kFloatBytes + fresh_->scratch_bytes();
  return (points + 1) * plane_ * kFloatBytes;
}

void WinogradConv::transform_inputs(const Rows& source, const ChannelSpan& span, const Strip& strip,
                                    float* terms) const {
  ToPointsRun run = {.zeros = zeros_.data(),
                     .width = spec_.x.input,
                     .pixel_stride = span.pixel_stride,
                     .channels = span.count,
                     .dilation = spec_.x.dilation,
                     .tile_step = x_.outputs * spec_.x.dilation,
                     .tiles = strip.tiles,
                     .terms = terms,
                     .tile_stride = term_stride_,
                     .term_offsets = term_offsets_.data()};
  for (const Piece& rows : y_.pieces) {
    for (size_t i = 0; i < rows.terms.size(); ++i) {
      const int64_t row = spec_.y.position(strip.y, rows.first_tap + i);
      const bool is_real = row >= 0 && row < spec_.y.input;
      run.rows[i] = is_real ? source.row(strip.image * spec_.y.input + row) + span.first : zeros_.data();
    }
    for (const Piece& columns : x_.pieces) {
      run.first_column = spec_.x.position(strip.x, columns.first_tap);
      kernels_.to_points(rows.terms.size() - 1, columns.terms.size() - 1)(run);
      run.term_offsets += rows.terms.size() * columns.terms.size();
    }
  }
}

void WinogradConv::transform_doubled(const Rows& source, const ChannelSpan& span, const Strip& strip,
                                     float* terms) const {
  const int64_t height = spec_.y.input / 2;
  ToPointsRun run = {.zeros = zeros_.data(),
                     .width = spec_.x.input / 2,
                     .pixel_stride = span.pixel_stride,
                     .channels = span.count,
                     .first_column = strip.x / 2 - 1,
                     .dilation = 1,
                     .tile_step = 1,
                     .tiles = strip.tiles,
                     .terms = terms,
                     .tile_stride = term_stride_,
                     .term_offsets = doubled_offsets_.data()};
  for (int i = 0; i < kPieceTaps; ++i) {
    const int64_t row = strip.y / 2 - 1 + i;
    run.rows[i] =
        row >= 0 && row < height ? source.row(strip.image * height + row) + span.first : zeros_.data();
  }
  kernels_.doubled_to_points(run);
}

void WinogradConv::transform_outputs(const ConvData& data, const Strip& strip,
                                     const PointPlanes& products) const {
  const int64_t first = strip.image * spec_.y.output + strip.y;
  const bool has_second_row = y_.outputs > 1 && strip.y + spec_.y.dilation < spec_.y.output;
  const int64_t second = has_second_row ? first + spec_.y.dilation : first;
  const Range channels =
      fresh_ ? fresh_->channels_of(data.channels.of(fresh_->blocks())) : Range{0, spec_.channels};
  const FromPointsRun run = {.products = products.first,
                             .point_stride = products.point_stride,
                             .tile_stride = products.tile_stride,
                             .tiles = strip.tiles,
                             .columns = ceil_div(spec_.x.output - strip.x, spec_.x.dilation),
                             .channels = channels,
                             .rows = {epilogue_.at(data, first, strip.x, spec_.x.dilation),
                                      epilogue_.at(data, second, strip.x, spec_.x.dilation)}};
  kernels_.from_points(y_.points > 1, x_.points > 1)(run);
}

// Returns the number of their tiles.
int64_t WinogradConv::transform_strips(const ConvData& data, size_t source, const ChannelSpan& span,
                                       Strips strips, float* terms) const {
  int64_t tiles = 0;
  for (const Strip& strip : strips) {
    if (spec_.doubled_source == source) {
      transform_doubled(data.sources[source], span, strip, terms + tiles * term_stride_);
    } else {
      transform_inputs(data.sources[source], span, strip, terms + tiles * term_stride_);
    }
    tiles += strip.tiles;
  }
  return tiles;
}

PointPlanes WinogradConv::multiply_stored(const ConvData& data, Strips strips) const {
  float* products = static_cast<float*>(data.scratch);
  float* terms = products + plane_;
  int64_t tiles = 0;
  for (size_t s = 0, first = 0; s < spec_.sources.size(); first += spec_.sources[s++].count)
    tiles = transform_strips(data, s, spec_.sources[s], strips, terms + first);
  for (size_t i = 0; i < points_.size(); ++i) {
    const Point& point = points_[i];
    if (point.conv) {
      point.conv->multiply(terms + i * plane_ + point.first_term, tiles, products + i * plane_);
    } else {
      std::fill_n(products + i * plane_, tiles * spec_.channels, 0.0f);
    }
  }
  return {products, plane_, spec_.channels};
}

PointPlanes WinogradConv::multiply_fresh(const ConvData& data, Strips strips) const {
  const int64_t points = y_.points * x_.points;
  const PointPlanes terms = {static_cast<float*>(data.scratch), plane_, term_stride_};
  const PointPlanes products = {terms.first + points * plane_, product_plane_, spec_.channels};
  for (const FreshPoints::Chunk& chunk : fresh_->chunks()) {
    const int64_t tiles = transform_strips(data, chunk.source, chunk.span, strips, terms.first);
    fresh_->multiply(chunk, data.channels.of(fresh_->blocks()), terms, tiles, products,
                     products.first + points * product_plane_);
  }
  return products;
}

void WinogradConv::run_strips(const ConvData& data, Strips strips) const {
  PointPlanes products = fresh_ ? multiply_fresh(data, strips) : multiply_stored(data, strips);
  for (const Strip& strip : strips) {
    transform_outputs(data, strip, products);
    products.first += strip.tiles * products.tile_stride;
  }
}

void WinogradConv::run(const ConvData& data, Range tile_rows) const {
  Strip strips[kMostBatch];
  size_t count = 0;
  int64_t room = batch_;
  const int64_t tile_step = x_.outputs * spec_.x.dilation;
  for (int64_t tile_row = tile_rows.begin; tile_row < tile_rows.end; ++tile_row) {
    const int64_t image = tile_row / y_.tiles;
    const int64_t in_image = tile_row % y_.tiles;
    const int64_t y =
        in_image / spec_.y.dilation * spec_.y.dilation * y_.outputs + in_image % spec_.y.dilation;
    for (int64_t first = 0; first < std::min(spec_.x.dilation, spec_.x.output); ++first) {
      for (Range left = data.columns.of(ceil_div(spec_.x.output - first, tile_step)); left.size() > 0;) {
        const int64_t tiles = std::min(left.size(), room);
        strips[count++] = {.image = image, .y = y, .x = first + left.begin * tile_step, .tiles = tiles};
        left.begin += tiles;
        room -= tiles;
        if (room > 0) continue;
        run_strips(data, {strips, count});
        count = 0;
        room = batch_;
      }
    }
  }
  if (count > 0) run_strips(data, {strips, count});
}

}  // namespace tflite_ops
