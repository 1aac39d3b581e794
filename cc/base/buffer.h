// Uninitialised memory that starts on a cache line.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>

#include "base/error.h"

namespace tflite_ops {

constexpr int64_t kCacheLine = 64;

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) {
    const int64_t bytes = count * static_cast<int64_t>(sizeof(T));
    void* memory = nullptr;
    if (bytes > PTRDIFF_MAX / 2 || posix_memalign(&memory, kCacheLine, static_cast<size_t>(bytes) + 1) != 0) {
      fail("out of memory: could not allocate ", bytes, " bytes");
    }
    data_.reset(static_cast<T*>(memory));
  }

  T* get() const { return data_.get(); }

 private:
  struct Free {
    void operator()(T* memory) const { std::free(memory); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace tflite_ops
