// All that we ask of the operating system, beyond the C++ library's threads and memory.
#pragma once

#include <cstdint>

namespace tflite_ops {

// How many cores this process may run on.
int available_cores();

// Has `before` run before every fork, and `after` after it in both processes. False if that cannot be had.
bool around_forks(void (*before)(), void (*after)());

// How many forks lie between this process and the one that first called this.
int fork_count();

// Has the system back all this memory at once, which is quicker than a fault on each page. It need not do so.
void populate(void* memory, int64_t bytes);

// Whether the system has yet to back this address with memory. False if it does not tell.
bool is_untouched(const void* address);

// Empty if it is not set.
const char* environment_variable(const char* name);

// Since some moment in the past.
double seconds_now();

// macOS does not tell the processor that it saves the AVX-512 registers until a thread has used them.
bool saves_avx512_on_demand();

// An ARM processor tells its features only to the operating system.
struct ArmFeatures {
  bool neon = false, dot_product = false, matrices = false;
};
ArmFeatures arm_features();

}  // namespace tflite_ops
