#include <cuda_fp16.h>

#include "cuda/launch.h"
#include "cuda/windows.h"

namespace tflite_ops::cuda {
namespace {

// The device widens a half in one instruction, and floats compare as the halves do.
__device__ __forceinline__ float comparable(Half value) { return __half2float(__ushort_as_half(value.bits)); }

template <class T>
__device__ __forceinline__ T comparable(T value) {
  return value;
}

template <class T, class W>
struct PoolWindows {
  __device__ void operator()(int64_t thread) const {
    const auto share = windows.share(thread);
    Pack<T, W::kLanes> best{};
    Pack<typename W::Code, W::kLanes> codes{};
    bool first = true;
    windows.for_each_access(share, [&](int64_t element, typename W::Code code) {
      const auto cells = load<W::kLanes * W::kCells>(static_cast<const T*>(data.input) + element);
#pragma unroll
      for (int i = 0; i < W::kLanes * W::kCells; ++i) {
        const int lane = i / W::kCells, cell = i % W::kCells;
        const bool wins = (first && cell == 0) || beats(comparable(cells[i]), comparable(best[lane]));
        if (wins) {
          best[lane] = cells[i];
          codes[lane] = code + cell;
        }
      }
      first = false;
    });
    Pack<int64_t, W::kLanes> indices;
#pragma unroll
    for (int lane = 0; lane < W::kLanes; ++lane)
      indices[lane] = windows.origin_index(share, lane) + codes[lane];
    store(static_cast<T*>(data.values) + share.pooled, best);
    store_indices(data.indices, index_type, share.pooled, indices);
  }

  W windows;
  PoolData data;
  Type index_type;
};

}  // namespace

void pool(const WindowPlan& plan, const PoolData& data, Stream stream) {
  if (count_elements(plan.pooled.shape) == 0) return;
  const bool aligned = are_aligned(data.input, data.values, data.indices);
  with_value_type(plan.full.type, [&](auto zero) {
    using T = decltype(zero);
    with_windows<T>(plan.geometry, pooled_counts(plan.geometry), aligned, [&](auto windows) {
      launch(PoolWindows<T, decltype(windows)>{windows, data, plan.indices.type}, windows.threads(), stream);
    });
  });
}

}  // namespace tflite_ops::cuda
