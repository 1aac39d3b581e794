#include "base/platform.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#if defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace tflite_ops {

int available_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

bool around_forks(void (*before)(), void (*after)()) { return pthread_atfork(before, after, after) == 0; }

int fork_count() {
  static std::atomic<int> forks{0};
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

const char* environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

ArmFeatures arm_features() {
#if defined(__linux__) && defined(__aarch64__)
  constexpr unsigned long kAsimd = 1 << 1, kAsimdDotProduct = 1 << 20;
  const unsigned long bits = getauxval(AT_HWCAP);
  return {.neon = (bits & kAsimd) != 0, .dot_product = (bits & kAsimdDotProduct) != 0};
#elif defined(__linux__) && defined(__arm__)
  constexpr unsigned long kNeon = 1 << 12;
  return {.neon = (getauxval(AT_HWCAP) & kNeon) != 0};
#elif defined(__APPLE__) && defined(__aarch64__)
  int dot_product = 0;
  size_t size = sizeof dot_product;
  sysctlbyname("hw.optional.arm.FEAT_DotProd", &dot_product, &size, nullptr, 0);
  return {.neon = true, .dot_product = dot_product != 0};
#elif defined(__ARM_NEON)
  return {.neon = true};
#else
  return {};
#endif
}

}  // namespace tflite_ops
