// Chooses among the builds of the kernels. This file itself is built for the baseline.
#include <cstdlib>
#include <string>
#include <vector>

#include "base/error.h"
#include "kernels/kernels.h"

namespace tflite_ops {

// clang-format off
namespace sse2 { extern const Kernels kKernels; }
namespace avx2 { extern const Kernels kKernels; }
namespace avx512 { extern const Kernels kKernels; }
namespace neon { extern const Kernels kKernels; }
// clang-format on

namespace {

// Narrowest first.
std::vector<const Kernels*> supported() {
#ifdef __x86_64__
  std::vector<const Kernels*> found = {&sse2::kKernels};
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return found;
  found.push_back(&avx2::kKernels);
#ifndef TFLITE_OPS_EMULATE_AVX512
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return found;
  }
#endif
  found.push_back(&avx512::kKernels);
  return found;
#else
  return {&neon::kKernels};
#endif
}

const std::vector<const Kernels*>& allowed() {
  static const std::vector<const Kernels*> kernels = [] {
    std::vector<const Kernels*> found = supported();
    const char* forced = std::getenv("TFLITE_OPS_ISA");
    if (!forced || !*forced) return found;
    while (!found.empty() && found.back()->name != std::string(forced)) found.pop_back();
    if (found.empty())
      fail("TFLITE_OPS_ISA is ", quote(forced), ", but this processor runs: ", supported_isas());
    return found;
  }();
  return kernels;
}

}  // namespace

const Kernels& best_kernels() { return *allowed().back(); }

bool kernels_are_held_back() { return allowed().size() < supported().size(); }

const Kernels& kernels_within(int64_t vector_bytes) {
  const Kernels* widest = allowed().front();
  for (const Kernels* kernels : allowed()) {
    if (kernels->vector_bytes <= vector_bytes) widest = kernels;
  }
  return *widest;
}

const char* supported_isas() {
  static const std::string names = [] {
    std::string list;
    for (const Kernels* kernels : supported()) list += (list.empty() ? "" : " ") + std::string(kernels->name);
    return list;
  }();
  return names.c_str();
}

}  // namespace tflite_ops
