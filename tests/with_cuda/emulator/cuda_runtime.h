// As much of the CUDA runtime as cc/cuda uses, on host memory. Work is done at once, one thread after
// another.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads, blocks)

struct alignas(8) uint2 {
  uint32_t x, y;
};

struct alignas(16) uint4 {
  uint32_t x, y, z, w;
};

struct dim3 {
  explicit constexpr dim3(unsigned size = 0) : x(size) {}
  unsigned x;
};

inline thread_local dim3 blockIdx, threadIdx;

template <class T>
T __ldg(const T* source) {
  return *source;
}

template <class T>
void __stwb(T* target, T value) {
  *target = value;
}

inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return static_cast<__uint128_t>(a) * b >> 64; }

inline void atomicMin(unsigned long long* least, unsigned long long value) {
  if (value < *least) *least = value;
}

using cudaStream_t = struct CUstream_st*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidValue };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
enum { cudaHostAllocPortable = 1, cudaHostAllocMapped = 2 };

// The tests set the caller's stream here. Work for any other is refused.
extern "C" __attribute__((visibility("default"))) cudaStream_t tflite_ops_emulated_stream;

template <class Work>
cudaError_t in_stream(cudaStream_t stream, Work work) {
  if (stream != tflite_ops_emulated_stream) return cudaErrorInvalidValue;
  work();
  return cudaSuccess;
}

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "the emulator refused an argument"; }

inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return in_stream(stream, [] {});
}

inline cudaError_t cudaMalloc(void** memory, size_t bytes) {
  *memory = std::memset(std::malloc(bytes), 0x5a, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

inline cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) { return cudaMalloc(memory, bytes); }
inline cudaError_t cudaFreeHost(void* memory) { return cudaFree(memory); }

inline cudaError_t cudaMemsetAsync(void* target, int byte, size_t bytes, cudaStream_t stream) {
  return in_stream(stream, [&] { std::memset(target, byte, bytes); });
}

inline cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t stream) {
  return in_stream(stream, [&] { std::memcpy(target, source, bytes); });
}

// Blocks run backwards and their threads in a jumble, so that a kernel that counts on an order fails.
template <class First, class Second>
cudaError_t cudaLaunchKernel(void (*kernel)(First, Second), dim3 blocks, dim3 threads, void** arguments,
                             size_t, cudaStream_t stream) {
  constexpr unsigned kPrimeAboveAnyBlock = 1129;
  if (blocks.x == 0) return cudaErrorInvalidValue;
  return in_stream(stream, [&] {
    for (blockIdx.x = blocks.x; blockIdx.x-- > 0;) {
      for (unsigned i = 0; i < threads.x; ++i) {
        threadIdx.x = i * kPrimeAboveAnyBlock % threads.x;
        kernel(*static_cast<First*>(arguments[0]), *static_cast<Second*>(arguments[1]));
      }
    }
  });
}
