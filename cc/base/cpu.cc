#include "base/cpu.h"

#include "base/platform.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tflite_ops {

#ifdef __x86_64__

// Asks the processor itself, since in some toolchains __builtin_cpu_supports always says no.
Features cpu_features() {
  constexpr unsigned kBasicLeaf = 1, kExtendedLeaf = 7;
  // The registers that the operating system saves.
  constexpr unsigned kAvxState = 0x06, kAvx512State = 0xe6;
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };

  unsigned a, b, c, d;
  Features found = kSse2;
  if (!__get_cpuid(kBasicLeaf, &a, &b, &c, &d) || !has(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return found;
  unsigned state;
  asm volatile("xgetbv" : "=a"(state), "=d"(d) : "c"(0));
  if (saves_avx512_on_demand()) state |= kAvx512State;
  if (!__get_cpuid_count(kExtendedLeaf, 0, &a, &b, &c, &d)) return found;
  if (has(state, kAvxState) && has(b, bit_AVX2)) found |= kAvx2;
  if (has(state, kAvx512State) && has(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    found |= kAvx512;
  if (has(found, kAvx512) && has(c, bit_AVX512VNNI)) found |= kAvx512Vnni;
  constexpr unsigned kAmxInt8Bit = 1 << 25, kAvxVnniBit = 1 << 4;
  if (has(found, kAvx512) && has(d, kAmxInt8Bit)) found |= kAmxInt8;
  if (a >= 1 && __get_cpuid_count(kExtendedLeaf, 1, &a, &b, &c, &d) && has(a, kAvxVnniBit)) found |= kAvxVnni;
  return found;
}

#else

Features cpu_features() {
  const ArmFeatures arm = arm_features();
  return (arm.neon ? kNeon : 0) | (arm.dot_product ? kNeonDotProduct : 0) |
         (arm.matrices ? kNeonMatrices : 0);
}

#endif

}  // namespace tflite_ops
