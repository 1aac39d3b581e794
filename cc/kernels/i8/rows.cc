// Small loops over levels that lie side by side.
#include "kernels/i8/build.h"
#include "kernels/i8/vectors.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// Calls `map(from, to)` for each `Size` values. The last call overlaps the one before it.
template <int Size, class In, class Out, class Map>
TFLITE_OPS_PORTABLE void map_row(const In* input, Out* output, int64_t count, Map map) {
  if (count < Size) {
    In from[Size] = {};
    Out to[Size];
    __builtin_memcpy(from, input, count * sizeof(In));
    map(from, to);
    __builtin_memcpy(output, to, count * sizeof(Out));
    return;
  }
  for (int64_t i = 0; i < count - Size; i += Size) map(input + i, output + i);
  map(input + count - Size, output + count - Size);
}

}  // namespace

void quantize(const float* input, uint8_t* output, int64_t count, Quantization to) {
  const Floats inverse = splat<Floats>(1 / to.scale);
  const Counts zero_point = splat<Counts>(to.zero_point);
  const auto rounded = [&](const float* from) TFLITE_OPS_INLINE {
    Floats values = load<Floats>(from) * inverse;
#ifdef __x86_64__
    // What is too large would become the lowest integer.
    values = lesser(values, splat<Floats>(INT16_MAX));
#endif
    return round_to_sums(values);
  };
  const auto two_vectors = [&](const float* from) TFLITE_OPS_INLINE {
    return add_saturating(narrow(rounded(from), rounded(from + kLanes)), zero_point);
  };
  map_row<kVectorBytes>(input, output, count, [&](const float* from, uint8_t* levels) TFLITE_OPS_INLINE {
    store(levels, narrow(two_vectors(from), two_vectors(from + 2 * kLanes)));
  });
}

void dequantize(const uint8_t* input, float* output, int64_t count, Quantization from) {
  map_row<2 * kLanes>(input, output, count, [&](const uint8_t* levels, float* to) TFLITE_OPS_INLINE {
#ifdef __ARM_NEON
    const Counts counts =
        counts_of(load<Vec<Level, 2 * kLanes>>(levels), static_cast<int16_t>(from.zero_point));
    const Sums low = Sums(vmovl_s16(vget_low_s16(int16x8_t(counts))));
    const Sums high = Sums(vmovl_s16(vget_high_s16(int16x8_t(counts))));
#else
    const Sums low = load_widened(levels) - from.zero_point;
    const Sums high = load_widened(levels + kLanes) - from.zero_point;
#endif
    store(to, convert<float>(low) * from.scale);
    store(to + kLanes, convert<float>(high) * from.scale);
  });
}

void flip(const uint8_t* input, uint8_t* output, int64_t count) {
  map_row<kVectorBytes>(input, output, count, [](const uint8_t* from, uint8_t* to) TFLITE_OPS_INLINE {
    store(to, load<Vec<uint8_t>>(from) ^ 0x80);
  });
}

void look_up(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count) {
#if defined(__aarch64__)
  constexpr int kPart = sizeof(uint8x16x4_t);
  const uint8x16x4_t parts[] = {vld1q_u8_x4(table), vld1q_u8_x4(table + kPart),
                                vld1q_u8_x4(table + 2 * kPart), vld1q_u8_x4(table + 3 * kPart)};
  map_row<kVectorBytes>(input, output, count, [&](const uint8_t* from, uint8_t* to) TFLITE_OPS_INLINE {
    uint8x16_t found = vqtbl4q_u8(parts[0], vld1q_u8(from));
    TFLITE_OPS_UNROLL
    for (int i = 1; i < 4; ++i) found = vqtbx4q_u8(found, parts[i], vld1q_u8(from) - vdupq_n_u8(i * kPart));
    vst1q_u8(to, found);
  });
#elif defined(TFLITE_OPS_X86) && defined(__SSSE3__)
  // A shuffle looks in 16 entries, and gives zero for an index of 128 or more.
  constexpr int kPart = 16, kParts = 256 / kPart;
  Levels parts[kParts];
  for (int i = 0; i < kParts; ++i)
    parts[i] = Levels(broadcast<4>(reinterpret_cast<const float*>(table + i * kPart)));
  map_row<kVectorBytes>(input, output, count, [&](const uint8_t* from, uint8_t* to) TFLITE_OPS_INLINE {
    Levels indices = load<Levels>(from);
    Raw found{};
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kParts; ++i, indices -= kPart) {
      const Raw within = TFLITE_OPS_X86(adds_epu8)(Raw(indices), Raw(splat<Levels>(128 - kPart)));
      found |= TFLITE_OPS_X86(shuffle_epi8)(Raw(parts[i]), within);
    }
    store(to, Levels(found));
  });
#else
  for (int64_t i = 0; i < count; ++i) output[i] = table[input[i]];
#endif
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
