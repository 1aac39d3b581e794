// The calls into the CUDA runtime. No kernel's threads talk to each other, so a host can run them one by one.
#pragma once

#include <cuda_runtime.h>

#include <memory>

#include "base/error.h"
#include "cuda/cuda.h"

namespace tflite_ops::cuda {

constexpr int kBlockThreads = 256;

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next sort would take the error for its own.
  fail<std::runtime_error>("CUDA failed: ", cudaGetErrorString(status));
}

// Without the second bound, the assembler spills registers to fit more blocks.
template <class Work>
__global__ void __launch_bounds__(kBlockThreads, 1) run_threads(const Work work, const int64_t count) {
  const int64_t thread = int64_t{blockIdx.x} * kBlockThreads + threadIdx.x;
  if (thread < count) work(thread);
}

// Calls `work(0)` to `work(count - 1)` on the device, in any order. `count` is positive.
template <class Work>
void launch(Work work, int64_t count, Stream stream) {
  const int64_t blocks = ceil_div(count, kBlockThreads);
  if (blocks > INT32_MAX) fail("the array needs ", count, " threads, which is more than CUDA can start");
  void* arguments[] = {&work, &count};
  check(cudaLaunchKernel(run_threads<Work>, dim3(static_cast<unsigned>(blocks)), dim3(kBlockThreads),
                         arguments, 0, stream));
}

// Freeing it waits for the kernels that use it.
template <class T>
using DeviceMemory = std::unique_ptr<T, cudaError_t (*)(void*)>;

template <class T>
DeviceMemory<T> allocate(size_t count) {
  void* memory;
  check(cudaMalloc(&memory, count * sizeof(T)));
  return {static_cast<T*>(memory), cudaFree};
}

template <class T>
T download(const T* source, Stream stream) {
  T value;
  check(cudaMemcpyAsync(&value, source, sizeof value, cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  return value;
}

}  // namespace tflite_ops::cuda
