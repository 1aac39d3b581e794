// Winograd's products for a 3x3 kernel whose weights would take too much memory at 16 points. They stay as 9
// taps, and a block of them is evaluated just before it is used.
#pragma once

#include "ops/conv/spec.h"

namespace tflite_ops {

// One plane for each point, in which the tiles lie `tile_stride` apart.
struct PointPlanes {
  float* first;
  int64_t point_stride, tile_stride;
};

// Whether a doubled source adds nothing to a point of a 3x3 kernel.
constexpr bool is_lost_to_doubling(int point) {
  return point / kWinogradPoints == kPointLostToDoubling || point % kWinogradPoints == kPointLostToDoubling;
}

class FreshPoints {
 public:
  // Input channels that are multiplied at once.
  struct Chunk {
    size_t source;
    ChannelSpan span;
    int64_t first_input;  // Counted through all sources.
    bool is_doubled;
  };
  static constexpr int64_t kMostDepth = 64;

  FreshPoints(const ConvSpec& spec, const float* weights, const float* bias);

  const std::vector<Chunk>& chunks() const { return chunks_; }
  int64_t weight_bytes() const { return blocks_ * inputs_ * kWinogradTaps * block_channels_ * kFloatBytes; }
  int64_t scratch_bytes() const { return kPoints * block_size_ * kFloatBytes; }

  int64_t blocks() const { return blocks_; }
  Range channels_of(Range blocks) const {
    return {blocks.begin * block_channels_, lesser(blocks.end * block_channels_, channels_)};
  }

  // The first chunk starts the products, and later ones add to them.
  void multiply(const Chunk& chunk, Range blocks, const PointPlanes& terms, int64_t tiles,
                const PointPlanes& products, float* scratch) const;

 private:
  static constexpr int kPoints = kWinogradPoints * kWinogradPoints;

  float* taps_of(int64_t block, int64_t input) const;
  void pack(int64_t block, const float* weights);
  void evaluate(const Chunk& chunk, int64_t block, float* points) const;

  int64_t inputs_, channels_;
  size_t tile_;
  int64_t block_channels_, blocks_;
  int64_t block_size_;  // Of one point: the bias, and a chunk's weights.
  std::vector<Chunk> chunks_;
  Buffer<float> taps_;  // [block][input][tap][output]
  std::vector<float> bias_;
};

}  // namespace tflite_ops
