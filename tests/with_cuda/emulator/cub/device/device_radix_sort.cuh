// The sort that cc/cuda uses: stable, and by the bits from `begin_bit` up to `end_bit` alone.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

namespace cub::DeviceRadixSort {

template <class Key>
cudaError_t SortKeys(void* room, size_t& bytes, const Key* keys, Key* sorted, int count, int begin_bit,
                     int end_bit, cudaStream_t stream) {
  const size_t needed = count * sizeof(Key);
  if (!room) return bytes = needed, cudaSuccess;
  if (bytes < needed) return cudaErrorInvalidValue;
  const Key mask = (Key{1} << end_bit) - (Key{1} << begin_bit);
  return in_stream(stream, [&] {
    std::copy_n(keys, count, sorted);
    std::stable_sort(sorted, sorted + count, [mask](Key a, Key b) { return (a & mask) < (b & mask); });
  });
}

}  // namespace cub::DeviceRadixSort
