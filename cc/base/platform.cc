#include "base/platform.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <thread>

#ifdef _WIN32
#define NOMINMAX
#include <windows.h>
#else
#include <pthread.h>
#endif

#if defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

namespace tflite_ops {
namespace {

#ifdef __APPLE__
bool system_has(const char* feature) {
  int value = 0;
  size_t size = sizeof value;
  return sysctlbyname(feature, &value, &size, nullptr, 0) == 0 && value != 0;
}
#endif

}  // namespace

int available_cores() {
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#elif defined(_WIN32)
  // No bit is set for a process that spans several groups of processors.
  DWORD_PTR allowed, all;
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed) return std::popcount(allowed);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

#ifdef _WIN32

bool around_forks(void (*)(), void (*)()) { return true; }

int fork_count() { return 0; }

#else

bool around_forks(void (*before)(), void (*after)()) { return pthread_atfork(before, after, after) == 0; }

int fork_count() {
  static std::atomic<int> forks{0};
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks;
}

#endif

void populate([[maybe_unused]] void* memory, [[maybe_unused]] int64_t bytes) {
#ifdef __linux__
  constexpr int kPopulateWrite = 23;  // Linux before 5.14 refuses it, and old headers lack its name.
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(memory) + page - 1) / page * page;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(memory) + bytes) / page * page;
  if (end > begin) madvise(reinterpret_cast<void*>(begin), end - begin, kPopulateWrite);
#endif
}

bool is_untouched([[maybe_unused]] const void* address) {
#ifdef __linux__
  static const uintptr_t page = sysconf(_SC_PAGESIZE);
  unsigned char state;
  void* const start = reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) / page * page);
  return mincore(start, page, &state) == 0 && !(state & 1);
#else
  return false;
#endif
}

const char* environment_variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool saves_avx512_on_demand() {
#ifdef __APPLE__
  // Earlier versions spoil the mask registers when a signal arrives.
  if (__builtin_available(macOS 12.2, *)) return system_has("hw.optional.avx512f");
#endif
  return false;
}

ArmFeatures arm_features() {
#if defined(__linux__) && defined(__aarch64__)
  constexpr unsigned long kAsimd = 1 << 1, kAsimdDotProduct = 1 << 20, kInt8Matrices = 1 << 13;
  const unsigned long bits = getauxval(AT_HWCAP);
  return {.neon = (bits & kAsimd) != 0,
          .dot_product = (bits & kAsimdDotProduct) != 0,
          .matrices = (getauxval(AT_HWCAP2) & kInt8Matrices) != 0};
#elif defined(__linux__) && defined(__arm__)
  constexpr unsigned long kNeon = 1 << 12;
  return {.neon = (getauxval(AT_HWCAP) & kNeon) != 0};
#elif defined(__APPLE__) && defined(__aarch64__)
  return {.neon = true,
          .dot_product = system_has("hw.optional.arm.FEAT_DotProd"),
          .matrices = system_has("hw.optional.arm.FEAT_I8MM")};
#elif defined(_WIN32) && defined(__aarch64__)
  return {.neon = true, .dot_product = IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE) != 0};
#elif defined(__ARM_NEON)
  return {.neon = true};
#else
  return {};
#endif
}

}  // namespace tflite_ops
