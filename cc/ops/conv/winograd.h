// A dense convolution in Winograd's F(2x2, 3x3): 16 products in place of 36 for a tile of four outputs.
//
// Along each axis the kernel is cut into pieces of up to three taps g. A piece turns its inputs d into terms,
// whose products add up at four points m. The two outputs are m0 + m1 + m2 and m1 - m2 - m3.
//
//   taps   m0            m1                           m2                           m3
//   3      (d0-d2) g0    (d1+d2) (g0+g1+g2) / 2       (d2-d1) (g0-g1+g2) / 2       (d1-d3) g2
//   2      (d0-d1) g0    d1 (g0+g1)                                                (d1-d2) g1
//   1                    d0 g0                                                     (d0-d1) g0
//
// Each output is made only of inputs in its own receptive field, so an outlier stays there. On a flat area
// all points but m1 are exactly zero, so its outputs stay tied for a pool. Larger tiles have neither virtue.
//
// In a source whose pixels were doubled, d1 is d2. So m2 is zero along both axes, which leaves 9 products.
#pragma once

#include <optional>
#include <span>

#include "ops/conv/direct.h"
#include "ops/conv/fresh_points.h"

namespace tflite_ops {

class WinogradConv {
 public:
  // Whether this form applies, and is faster than the direct one.
  static bool suits(const ConvSpec& spec);

  // Whether each of its tiles would lie on one pixel of a doubled source.
  static bool could_double(const ConvSpec& spec);

  // Its work, over the direct form's.
  static double relative_cost(const ConvSpec& spec);

  WinogradConv(ConvSpec spec, const float* weights, const float* bias);

  const ConvSpec& spec() const { return spec_; }
  int64_t scratch_bytes() const;
  int64_t weight_bytes() const;
  int64_t channel_parts() const { return fresh_ ? fresh_->blocks() : 1; }  // That threads can share.

  // A tile's rows are a dilation apart, so rows of tiles are bands only in the plainest case.
  int64_t tile_rows_per_image() const { return y_.tiles; }
  int64_t tile_height() const { return y_.outputs; }
  bool tile_rows_are_bands() const {
    return y_.outputs == 1 || (spec_.y.dilation == 1 && spec_.y.output % y_.outputs == 0);
  }

  // The sources need no margins.
  void run(const ConvData& data, Range tile_rows) const;

 private:
  struct Term {
    int point;
    int place;         // Among the terms of its point.
    float factors[3];  // Of the piece's weights.
  };
  struct Piece {
    int64_t first_tap;
    std::vector<Term> terms;  // One for each input.
  };
  // An axis with one tap is not transformed: it has one output, one point and one term.
  struct Pieces {
    explicit Pieces(const ConvAxis& axis);
    std::vector<Piece> pieces;
    int outputs, points;  // Of a tile.
    int terms[kWinogradPoints] = {};
    int64_t all_terms = 0, tiles;
  };
  // Tiles of one row whose outputs are a dilation apart.
  struct Strip {
    int64_t image, y, x, tiles;
  };
  struct Point {
    int64_t first_term;
    std::optional<DirectConv> conv;  // A 1x1 convolution over tiles, unless all terms are zero.
  };
  using Strips = std::span<const Strip>;

  void list_term_offsets();
  void pack(const float* weights, const float* bias);
  void evaluate_weights(const float* kernel, int64_t inputs, int point, float* terms) const;
  int64_t depth_of(int row_point, int column_point) const;
  Range terms_of(int point) const;
  void transform_inputs(const Rows& source, const ChannelSpan& span, const Strip& strip, float* terms) const;
  void transform_doubled(const Rows& source, const ChannelSpan& span, const Strip& strip, float* terms) const;
  void transform_outputs(const ConvData& data, const Strip& strip, const PointPlanes& products) const;
  int64_t transform_strips(const ConvData& data, size_t source, const ChannelSpan& span, Strips strips,
                           float* terms) const;
  PointPlanes multiply_stored(const ConvData& data, Strips strips) const;
  PointPlanes multiply_fresh(const ConvData& data, Strips strips) const;
  void run_strips(const ConvData& data, Strips strips) const;

  ConvSpec spec_;
  const F32Kernels& kernels_;
  Pieces y_, x_;
  PackedEpilogue epilogue_;
  int64_t inputs_;  // Channels.
  int64_t batch_;   // How many tiles are multiplied at once.
  // Scratch memory has a plane for each point's terms, after one that is spare. A point's products replace
  // the terms of the point before it, which keeps a batch in half the cache.
  int64_t term_stride_;                   // From one tile to the next, in floats.
  int64_t plane_;                         // In floats.
  std::vector<int64_t> term_offsets_;     // For each pair of pieces, where each of its terms goes.
  std::vector<int64_t> doubled_offsets_;  // The same for a doubled source.
  std::vector<Point> points_;
  std::optional<FreshPoints>
      fresh_;  // In their place, for large weights. Its products have planes of their own.
  int64_t product_plane_ = 0;
  std::vector<float> zeros_;  // A row of the padding.
};

}  // namespace tflite_ops
