#include "cuda/unpool.h"

#include <limits>
#include <optional>

#include "cuda/launch.h"
#include "cuda/windows.h"

namespace tflite_ops::cuda {
namespace {

// Sets `*strayed` if an index names no real cell of its own window. Given an output, it also writes every
// cell of each window: the value, or zero.
template <class T, class W>
struct UnpoolWindows {
  using Code = typename W::Code;

  __device__ void operator()(int64_t thread) const {
    const auto share = windows.share(thread);
    Pack<T, W::kLanes> values{};
    Pack<Code, W::kLanes> codes{};
    if (share.exists) {
      if (data.output) values = load<W::kLanes>(static_cast<const T*>(data.values) + share.pooled);
      const auto indices = load_indices<W::kLanes>(data.indices, index_type, share.pooled);
#pragma unroll
      for (int lane = 0; lane < W::kLanes; ++lane) {
        const uint64_t code = static_cast<uint64_t>(indices[lane]) - windows.origin_index(share, lane);
        codes[lane] = code <= std::numeric_limits<Code>::max() ? static_cast<Code>(code) : -1;
      }
    }
    int placed = 0;
    windows.for_each_access(share, [&](int64_t element, Code code) {
      Pack<T, W::kLanes * W::kCells> cells;
#pragma unroll
      for (int i = 0; i < W::kLanes * W::kCells; ++i) {
        const bool hit = codes[i / W::kCells] == code + i % W::kCells;
        cells[i] = hit ? values[i / W::kCells] : T{};
        placed += hit;
      }
      if (data.output) store(static_cast<T*>(data.output) + element, cells);
    });
    if (share.exists && placed != W::kLanes) *strayed = 1;
  }

  W windows;
  UnpoolData data;
  Type index_type;
  volatile int* strayed;
};

void unpool_windows(const WindowPlan& plan, const WindowCounts& counts, const UnpoolData& data,
                    volatile int* strayed, Stream stream) {
  with_storage_type(plan.full.type, [&](auto zero) {
    using T = decltype(zero);
    with_windows<T>(plan.geometry, counts, are_aligned(data.values, data.indices, data.output),
                    [&](auto windows) {
                      launch(UnpoolWindows<T, decltype(windows)>{windows, data, plan.indices.type, strayed},
                             windows.threads(), stream);
                    });
  });
}

// How many tiles cover the output, with those that only zero its margins. None if some would miss the output.
std::optional<WindowCounts> covering_tiles(const Geometry& g) {
  const auto count = [](const Axis& axis) { return ceil_div(axis.full + axis.pad, axis.stride); };
  const auto fits = [&](const Axis& axis) { return axis.pad < axis.kernel && axis.pooled <= count(axis); };
  if (!windows_tile(g) || !fits(g.z) || !fits(g.y) || !fits(g.x)) return std::nullopt;
  return WindowCounts{count(g.z), count(g.y), count(g.x)};
}

// Host memory that any device can write, which spares the usual call a fill and a copy.
volatile int* flag_of_this_thread() {
  thread_local std::unique_ptr<void, cudaError_t (*)(void*)> flag(nullptr, cudaFreeHost);
  if (!flag) {
    void* memory;
    check(cudaHostAlloc(&memory, sizeof(int), cudaHostAllocPortable | cudaHostAllocMapped));
    flag.reset(memory);
  }
  return static_cast<int*>(flag.get());
}

// Writes each output once. The result is right if this returns true: all indices lie in their own windows.
bool unpool_in_windows(const WindowPlan& plan, bool sums, const UnpoolData& data, Stream stream) {
  const Geometry& g = plan.geometry;
  volatile int* const strayed = flag_of_this_thread();
  *strayed = 0;
  if (const auto tiles = covering_tiles(g)) {
    unpool_windows(plan, *tiles, data, strayed, stream);
  } else {
    unpool_windows(plan, pooled_counts(g), {nullptr, data.indices, nullptr}, strayed, stream);
    gather(plan, sums, data, stream);
  }
  check(cudaStreamSynchronize(stream));
  return !*strayed;
}

}  // namespace

void unpool(const WindowPlan& plan, Overlap overlap, const UnpoolData& data, Stream stream) {
  const int64_t bytes = count_bytes(plan.full);
  if (count_elements(plan.pooled.shape) == 0) {
    if (bytes > 0) check(cudaMemsetAsync(data.output, 0, bytes, stream));
    return check(cudaStreamSynchronize(stream));
  }
  const bool sums = overlap == Overlap::kSum;
  if (bytes == 0 || !unpool_in_windows(plan, sums, data, stream)) scatter(plan, sums, data, stream);
}

}  // namespace tflite_ops::cuda
