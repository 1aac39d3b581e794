// Uninitialised memory that starts on a cache line.
#pragma once

#include <cstdint>
#include <memory>
#include <new>

#include "base/error.h"

namespace tflite_ops {

constexpr int64_t kCacheLine = 64;

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t count) {
    const int64_t bytes = count * static_cast<int64_t>(sizeof(T));
    if (bytes <= PTRDIFF_MAX / 2)
      data_.reset(static_cast<T*>(operator new(static_cast<size_t>(bytes), kAlignment, std::nothrow)));
    if (!data_) fail("out of memory: could not allocate ", bytes, " bytes");
  }

  T* get() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};
  struct Free {
    void operator()(T* memory) const { operator delete(memory, kAlignment); }
  };
  std::unique_ptr<T, Free> data_;
};

}  // namespace tflite_ops
