// This file itself is built for the baseline.
#include "kernels/table.h"

#include <string>
#include <vector>

#include "base/cpu.h"
#include "base/error.h"
#include "base/platform.h"
#include "kernels/window/kernels.h"

namespace tflite_ops {

#define TFLITE_OPS_DECLARE_BUILD(isa)        \
  namespace isa {                            \
  extern const WindowKernels kWindowKernels; \
  extern const F32Kernels kF32Kernels;       \
  extern const FrameKernels kFrameKernels;   \
  extern const I8Kernels kI8Kernels;         \
  }
TFLITE_OPS_DECLARE_BUILD(sse2)
TFLITE_OPS_DECLARE_BUILD(avx2)
TFLITE_OPS_DECLARE_BUILD(avx512)
TFLITE_OPS_DECLARE_BUILD(avx512vnni)
TFLITE_OPS_DECLARE_BUILD(neon64)
TFLITE_OPS_DECLARE_BUILD(neondot)
TFLITE_OPS_DECLARE_BUILD(neon32)

namespace {

// A row fills only the columns that its features improve. For the others, an earlier row serves.
struct Isa {
  const char* name;
  Features needs;
  const I8Kernels* i8 = nullptr;
  const Profile* profile = nullptr;
  const WindowKernels* window = nullptr;
  const F32Kernels* f32 = nullptr;
  const FrameKernels* frame = nullptr;
};

#if defined(__x86_64__) && defined(TFLITE_OPS_EMULATE_AVX512)
constexpr Features kAvx512Needs = kAvx2;
constexpr Features kVnniNeeds = kAvx2;
#elif defined(__x86_64__)
constexpr Features kAvx512Needs = kAvx2 | kAvx512;
constexpr Features kVnniNeeds = kAvx512Needs | kAvx512Vnni;
#endif

#define TFLITE_OPS_OTHER_COLUMNS(isa) \
  &isa::kProfile, &isa::kWindowKernels, &isa::kF32Kernels, &isa::kFrameKernels

// From the least to the best.
// clang-format off
constexpr Isa kTable[] = {
#if defined(__x86_64__)
    {"sse2",       kSse2,           &sse2::kI8Kernels,       TFLITE_OPS_OTHER_COLUMNS(sse2)},
    {"avx2",       kAvx2,           &avx2::kI8Kernels,       TFLITE_OPS_OTHER_COLUMNS(avx2)},
    {"avx512",     kAvx512Needs,    nullptr,                 TFLITE_OPS_OTHER_COLUMNS(avx512)},
    {"avx512vnni", kVnniNeeds,      &avx512vnni::kI8Kernels},
#elif defined(__aarch64__)
    {"neon",       kNeon,           &neon64::kI8Kernels,     TFLITE_OPS_OTHER_COLUMNS(neon64)},
    {"neondot",    kNeonDotProduct, &neondot::kI8Kernels},
#else
    {"neon",       kNeon,           &neon32::kI8Kernels,     TFLITE_OPS_OTHER_COLUMNS(neon32)},
#endif
};
// clang-format on

std::vector<Isa> supported() {
  const Features features = cpu_features();
  std::vector<Isa> rows;
  for (const Isa& isa : kTable) {
    if ((features & isa.needs) == isa.needs) rows.push_back(isa);
  }
  return rows;
}

std::vector<Isa> find_allowed() {
  std::vector<Isa> rows = supported();
  if (rows.empty()) fail("this processor lacks ", kTable[0].name, ", which the kernels need");
  const std::string_view limit = environment_variable("TFLITE_OPS_ISA");
  while (!limit.empty() && !rows.empty() && rows.back().name != limit) rows.pop_back();
  if (rows.empty()) fail("TFLITE_OPS_ISA is ", quote(limit), ", but this processor runs: ", supported_isas());
  return rows;
}

const std::vector<Isa>& allowed() {
  static const std::vector<Isa> rows = find_allowed();
  return rows;
}

// The first row fills every column.
template <class Column>
const Column& best(const Column* Isa::* column) {
  auto row = allowed().rbegin();
  while (!((*row).*column)) ++row;
  return *((*row).*column);
}

}  // namespace

const Profile& profile() { return best(&Isa::profile); }
const F32Kernels& f32_kernels() { return best(&Isa::f32); }
const I8Kernels& i8_kernels() { return best(&Isa::i8); }
const FrameKernels& frame_kernels() { return best(&Isa::frame); }

const WindowKernels& window_kernels(int64_t vector_bytes) {
  const WindowKernels* chosen = allowed().front().window;
  for (const Isa& isa : allowed()) {
    if (isa.window && isa.window->vector_bytes <= vector_bytes) chosen = isa.window;
  }
  return *chosen;
}

double runtime_int8_advantage() {
  struct Advantage {
    Features with, without;
    double factor;
  };
  // By the instructions' peak rates, from the greatest on.
  constexpr Advantage kAdvantages[] = {
      {kAmxInt8, 0, 4}, {kAvxVnni, kAvx512Vnni, 4}, {kAvx512, kAvx512Vnni, 2}, {kNeonMatrices, 0, 2}};
  // TFLITE_OPS_ISA stands for a processor that has no more.
  static const Features features =
      allowed().size() < supported().size() ? allowed().back().needs : cpu_features();
  for (const auto& [with, without, factor] : kAdvantages) {
    if ((features & with) && !(features & without)) return factor;
  }
  return 1;
}

const char* supported_isas() {
  static const std::string names = [] {
    std::string list;
    for (const Isa& isa : supported()) list += (list.empty() ? "" : " ") + std::string(isa.name);
    return list;
  }();
  return names.c_str();
}

}  // namespace tflite_ops
