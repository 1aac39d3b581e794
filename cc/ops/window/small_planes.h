// The rows of a small channels-first plane are too short for a vector. So a block of planes at a time is
// transposed into the channels of one image, which an op for that shape serves.
#pragma once

#include <algorithm>
#include <optional>

#include "base/buffer.h"
#include "base/thread_pool.h"
#include "kernels/window/kernels.h"
#include "ops/window/plan.h"

namespace tflite_ops {

class SmallPlanes {
 public:
  // Empty unless the plan has many such planes.
  static std::optional<SmallPlanes> of(const WindowPlan& plan);

  // Those of the op that serves a block. Its flat indices count within a plane.
  static WindowOptions block_options(WindowOptions options);
  TensorSpec block_spec(const WindowOptions& options, TensorSpec spec) const;

  // Each calls `op(block)` on every block, whose tensors lie on the stack.
  template <class Op>
  void pool(const WindowData& data, ThreadPool& threads, const Op& op) const {
    for_each_block(threads, [&](int64_t first, const WindowData& block) {
      to_channels(full_, data.full, first, block.full);
      op(block);
      to_planes(pooled_, block.pooled, first, data.pooled);
      to_planes(indices_, block.indices, first, data.indices);
      count_through_planes(data.indices, first);
    });
  }

  template <class Op>
  void unpool(const WindowData& data, ThreadPool& threads, const Op& op) const {
    for_each_block(threads, [&](int64_t first, const WindowData& block) {
      to_channels(pooled_, data.pooled, first, block.pooled);
      to_channels(indices_, data.indices, first, block.indices);
      op(block);
      to_planes(full_, block.full, first, data.full);
    });
  }

 private:
  // Some threads have only 128 KB of stack.
  static constexpr int64_t kMostBlockBytes = 72 << 10;

  // One of the three tensors.
  struct Planes {
    Planes(Type element_type, int64_t plane_pixels);

    Type type;
    int64_t pixels;
    int64_t bytes;  // Of one plane.
    TransposeKernel* transpose;
  };

  explicit SmallPlanes(const WindowPlan& plan);

  template <class Visit>
  void for_each_block(ThreadPool& threads, const Visit& visit) const {
    const int64_t blocks = geometry_.images / block_;
    threads.run(blocks, blocks_per_task_, [&](Range part, int) {
      alignas(kCacheLine) char memory[kMostBlockBytes];
      char* const pooled = memory + block_ * full_.bytes;
      const WindowData block = {.full = memory, .pooled = pooled, .indices = pooled + block_ * pooled_.bytes};
      // The planes that are left over go with the last block, which they overlap, and so to the same thread.
      const int64_t end = part.end == blocks ? geometry_.images : part.end * block_;
      for (int64_t first = part.begin * block_; first < end; first += block_) {
        visit(std::min(first, end - block_), block);
      }
    });
  }

  void to_channels(const Planes& planes, const void* tensor, int64_t first, void* block) const;
  void to_planes(const Planes& planes, const void* block, int64_t first, void* tensor) const;
  // Turns a block's plane indices into image or tensor indices, if the plan has those.
  void count_through_planes(void* indices, int64_t first) const;

  Geometry geometry_;
  Planes full_;
  Planes pooled_;
  Planes indices_;
  int64_t block_ = 0;  // In planes.
  int64_t blocks_per_task_ = 0;
};

}  // namespace tflite_ops
