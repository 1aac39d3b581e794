// Cuts a scaled picture into tiles: a band high, and so narrow that their columns stay in the cache.
#pragma once

#include "base/thread_pool.h"

namespace tflite_ops {

struct Tile {
  Range rows;
  Range pixels;
};

struct Tiling {
  int64_t height;
  int64_t width;
  int64_t tile_height;
  int64_t tile_width;

  int64_t across() const { return ceil_div(width, tile_width); }
  Range pixels(int64_t number) const {
    return {number * tile_width, lesser((number + 1) * tile_width, width)};
  }

  // Calls `task(tile, thread)` on each.
  template <class Task>
  void run(ThreadPool& threads, const Task& task) const {
    threads.run(ceil_div(height, tile_height), 1, [&](Range bands, int thread) {
      const Range rows = {bands.begin * tile_height, lesser(bands.end * tile_height, height)};
      for (int64_t number = 0; number < across(); ++number) task(Tile{rows, pixels(number)}, thread);
    });
  }
};

}  // namespace tflite_ops
