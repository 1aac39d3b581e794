#include "runtime/heap.h"

#include <cstdlib>
#include <cstring>
#include <new>

namespace tflite_ops::test::heap {

std::atomic<int64_t> allocations{0};
std::atomic<int64_t> live{0};
std::atomic<int64_t> fail_at{0};

namespace {

constexpr size_t kMostBytes = 256 << 20;

// Relaxed, since ordering here would hide races from ThreadSanitizer.
constexpr auto kRelaxed = std::memory_order_relaxed;

void* allocate(size_t bytes, size_t alignment = 16) noexcept {
  void* memory = nullptr;
  if (allocations.fetch_add(1, kRelaxed) + 1 == fail_at.load(kRelaxed) || bytes > kMostBytes ||
      posix_memalign(&memory, alignment, bytes) != 0) {
    return nullptr;
  }
  live.fetch_add(1, kRelaxed);
  // A float that is used before it is written is a NaN.
  return std::memset(memory, 0xff, bytes);
}

void* required(void* memory) { return memory ? memory : throw std::bad_alloc(); }

void release(void* memory) noexcept {
  live.fetch_sub(memory != nullptr, kRelaxed);
  std::free(memory);
}

}  // namespace
}  // namespace tflite_ops::test::heap

using namespace tflite_ops::test::heap;
using std::align_val_t, std::nothrow_t;

void* operator new(size_t bytes) { return required(allocate(bytes)); }
void* operator new(size_t bytes, const nothrow_t&) noexcept { return allocate(bytes); }
void* operator new(size_t bytes, align_val_t alignment) {
  return required(allocate(bytes, size_t(alignment)));
}
void* operator new(size_t bytes, align_val_t alignment, const nothrow_t&) noexcept {
  return allocate(bytes, size_t(alignment));
}
void operator delete(void* memory) noexcept { release(memory); }
void operator delete(void* memory, size_t) noexcept { release(memory); }
void operator delete(void* memory, align_val_t) noexcept { release(memory); }
void operator delete(void* memory, size_t, align_val_t) noexcept { release(memory); }
