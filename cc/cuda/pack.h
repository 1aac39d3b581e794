// Neighbouring elements that a thread loads or stores at once.
#pragma once

#include <cuda_runtime.h>

#include "base/type.h"
#include "kernels/window/element.h"

namespace tflite_ops::cuda {

// The most that one instruction moves for a thread.
constexpr int kWideBytes = 16;

template <class T>
constexpr int kWideLanes = kWideBytes / sizeof(T);

// Narrower elements would make too many lanes for the registers, and wider ones gain little.
template <class T>
constexpr bool kHasWideKernels = sizeof(T) == 2 || sizeof(T) == 4;

template <class... Pointers>
bool are_aligned(Pointers... pointers) {
  return (reinterpret_cast<uintptr_t>(pointers) | ...) % kWideBytes == 0;
}

// Subscripts must be constants once loops are unrolled, or the pack leaves the registers.
template <class T, int Count>
struct Pack {
  T lanes[Count];

  __device__ T& operator[](int lane) { return lanes[lane]; }
  __device__ const T& operator[](int lane) const { return lanes[lane]; }
};

// A pack travels as these, through intrinsics: the compiler splits plain assignments, even of a uint4.
template <size_t Bytes>
using Word = std::conditional_t<
    Bytes >= 16, uint4,
    std::conditional_t<
        Bytes == 8, uint2,
        std::conditional_t<Bytes == 4, uint32_t, std::conditional_t<Bytes == 2, uint16_t, uint8_t>>>>;

template <size_t Bytes>
using Words = Pack<Word<Bytes>, Bytes / sizeof(Word<Bytes>)>;

// The address is a multiple of the pack's size, or of kWideBytes.
template <int Count, class T>
__device__ __forceinline__ Pack<T, Count> load(const T* source) {
  constexpr size_t kBytes = Count * sizeof(T);
  Words<kBytes> words;
#pragma unroll
  for (size_t i = 0; i < kBytes / sizeof(Word<kBytes>); ++i)
    words[i] = __ldg(reinterpret_cast<const Word<kBytes>*>(source) + i);
  return bit_cast<Pack<T, Count>>(words);
}

template <int Count, class T>
__device__ __forceinline__ void store(T* target, const Pack<T, Count>& pack) {
  constexpr size_t kBytes = Count * sizeof(T);
  const auto words = bit_cast<Words<kBytes>>(pack);
#pragma unroll
  for (size_t i = 0; i < kBytes / sizeof(Word<kBytes>); ++i)
    __stwb(reinterpret_cast<Word<kBytes>*>(target) + i, words[i]);
}

// All threads take the same branch on the indices' type, which costs less than four times the kernels.
template <int Count>
__device__ __forceinline__ Pack<int64_t, Count> load_indices(const void* indices, Type type,
                                                             int64_t element) {
  return with_index_type(type, [&](auto zero) {
    const auto stored = load<Count>(static_cast<const decltype(zero)*>(indices) + element);
    Pack<int64_t, Count> read;
#pragma unroll
    for (int lane = 0; lane < Count; ++lane) read[lane] = read_index(stored[lane]);
    return read;
  });
}

template <int Count>
__device__ __forceinline__ void store_indices(void* indices, Type type, int64_t element,
                                              const Pack<int64_t, Count>& pack) {
  with_index_type(type, [&](auto zero) {
    using I = decltype(zero);
    Pack<I, Count> stored;
#pragma unroll
    for (int lane = 0; lane < Count; ++lane) stored[lane] = static_cast<I>(pack[lane]);
    store(static_cast<I*>(indices) + element, stored);
  });
}

}  // namespace tflite_ops::cuda
