// What is tuned for each kind of processor. Each instruction set's build of the kernels has one.
#pragma once

#include <cstdint>

namespace tflite_ops {

// How many bytes some piece of work may touch, so that it stays in the cache that it is meant for.
struct Caches {
  int64_t sparse_weight_bytes = 28 << 10;  // First level: a sparse convolution's pass along a row.
  int64_t plane_block_bytes = 24 << 10;    // Also first level: small planes that are pooled as channels.
  int64_t panel_bytes = 64 << 10;          // The weights of a dense convolution's pass along a row.
  int64_t frame_tile_bytes = 24 << 10;     // The source columns of a tile of a frame that is being scaled.
  int64_t task_bytes = 320 << 10;          // Second level: the rows of one task,
  int64_t stage_weight_bytes = 256 << 10;  // and beside them the weights of its stage.
  int64_t slab_bytes = 320 << 10;          // All that a stage with lead-ins holds at once.
  int64_t window_task_bytes = 256 << 10;   // One task of a lone pool or unpool.
  int64_t cold_bytes = 3 << 19;            // A larger tensor is not all in the second level.
  int64_t stream_bytes = 12 << 20;         // Last level: a larger output has left it before it is read.
};

struct Costs {
  // What whole layers sustain.
  double products_per_cycle;
  double bytes_per_cycle = 16;

  // The share of its cost that we save on a tensor which one group hands to one other, mostly in the cache.
  double handed_on_saving = 0;

  // For each tensor that passes between us and the runtime: another call, and cold caches.
  double handover_cycles = 20000;
  // Less work than this is done before another thread could start on it.
  double least_task_cycles = 8000;
  // Between graphs our workers sleep, and XNNPACK's spin on their cores. Less work does not pay for waking
  // them.
  double least_threaded_cycles = 400000;

  // Those of a convolution's tile, in vector multiply-adds.
  double lone_vector_step = 1.3;  // One vector has too few sums to hide their latency.
  double step_overhead = 0.1;
  double least_step = 8;  // A tile with fewer sums waits for them.
  double unfolding_a_pair = 3;
  double ragged_vector = 8;  // A block that is not full leaves by a slower path.

  // What each of Winograd's terms and points costs to transform, in products.
  double winograd_transform = 6;
};

// One shape of the convolution kernel. A block is `vectors` vectors wide. With a fold above 1, that many
// neighbouring lanes work on neighbouring inputs for the same output, which keeps narrow layers' lanes full.
struct TileShape {
  static constexpr int kDepthwise = 0;   // A fold in which each lane reads its own channel.
  static constexpr int kMostLanes = 80;  // Of a block.
  int fold, vectors;

  // The tile for the pixels that one of this many leaves over, or 0. Wide layers often have rows of 3 or 7.
  [[gnu::always_inline]] constexpr int pixels_after(int pixels) const {
    if (pixels > 4) return pixels > 8 ? 8 : 4;
    return fold == 1 ? pixels - 1 : pixels / 2;
  }
};

struct Profile {
  static constexpr int kMostTiles = 16;

  int registers;        // Vector registers.
  int most_pixels = 8;  // Of a tile.
  Caches caches{};
  Costs costs;
  TileShape tiles[kMostTiles];  // Of equal costs the first wins. Those that are not given have no vectors.
};

// clang-format off
namespace sse2 {
inline constexpr Profile kProfile = {
    .registers = 16,
    .costs = {.products_per_cycle = 4},
    .tiles = {{0, 1}, {0, 2}, {1, 1}, {1, 2}, {1, 3}, {2, 1}, {2, 2}, {4, 1}, {4, 2}}};
}

namespace avx2 {
inline constexpr Profile kProfile = {
    .registers = 16,
    .costs = {.products_per_cycle = 16, .handed_on_saving = 0.5},
    .tiles = {{0, 1}, {0, 2}, {1, 1}, {1, 2}, {1, 3}, {2, 1}, {2, 2}, {4, 1}, {4, 2}, {2, 3}}};
}

namespace avx512 {
inline constexpr Profile kProfile = {
    .registers = 32,
    .most_pixels = 16,
    .caches = {.slab_bytes = 768 << 10},
    .costs = {.products_per_cycle = 16, .handed_on_saving = 0.5},
    .tiles = {{0, 1}, {0, 2}, {1, 1}, {1, 2}, {1, 3}, {2, 1}, {2, 2}, {4, 1}, {4, 2}, {8, 1}, {8, 2}, {1, 4},
              {2, 3}, {4, 3}, {2, 5}}};
}

namespace neon64 {
inline constexpr Profile kProfile = {
    .registers = 32,
    .costs = {.products_per_cycle = 4, .bytes_per_cycle = 8, .handed_on_saving = 0.5, .lone_vector_step = 1.15},
    .tiles = {{0, 1}, {0, 2}, {1, 1}, {1, 2}, {1, 3}, {4, 1}, {4, 2}, {1, 4}}};
}

namespace neon32 {
inline constexpr Profile kProfile = {
    .registers = 16,
    .costs = {.products_per_cycle = 2, .bytes_per_cycle = 4},
    .tiles = {{0, 1}, {0, 2}, {1, 1}, {1, 2}, {1, 3}, {2, 1}, {2, 2}, {4, 1}, {4, 2}}};
}
// clang-format on

}  // namespace tflite_ops
