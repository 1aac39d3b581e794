// Replaces operator new, to count what the library allocates and to make it fail.
#pragma once

#include <atomic>
#include <cstdint>

namespace tflite_ops::test::heap {

// All that were asked for, and those that are not freed yet.
extern std::atomic<int64_t> allocations;
extern std::atomic<int64_t> live;

// The allocation that raises `allocations` to this number fails, as does any above 256 MB.
extern std::atomic<int64_t> fail_at;

}  // namespace tflite_ops::test::heap
