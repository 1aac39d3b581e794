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
  map_row<2 * kVectorBytes>(input, output, count, [&](const float* from, uint8_t* levels) TFLITE_OPS_INLINE {
    constexpr int kVectors = 2 * kVectorBytes / kLanes;
    Floats values[kVectors];
    Sums sums[kVectors];
    Counts counts[kVectors / 2];
    pass(values, [&](int v) TFLITE_OPS_INLINE { return load<Floats>(from + v * kLanes); });
    pass(values, [&](int v) TFLITE_OPS_INLINE { return values[v] * inverse; });
#ifdef __x86_64__
    // What is too large would become the lowest integer.
    pass(values, [&](int v) TFLITE_OPS_INLINE { return lesser(values[v], splat<Floats>(INT16_MAX)); });
#endif
    pass(sums, [&](int v) TFLITE_OPS_INLINE { return round_to_sums(values[v]); });
    pass(counts, [&](int v) TFLITE_OPS_INLINE { return narrow(sums[2 * v], sums[2 * v + 1]); });
    pass(counts, [&](int v) TFLITE_OPS_INLINE { return add_saturating(counts[v], zero_point); });
    store(levels, narrow(counts[0], counts[1]));
    store(levels + kVectorBytes, narrow(counts[2], counts[3]));
  });
}

void dequantize(const uint8_t* input, float* output, int64_t count, Quantization from) {
  constexpr int kVectors = 8;
  map_row<kVectors * kLanes>(input, output, count, [&](const uint8_t* levels, float* to) TFLITE_OPS_INLINE {
    Sums sums[kVectors];
    Floats values[kVectors];
#ifdef __ARM_NEON
    Counts counts[kVectors / 2];
    pass(counts, [&](int v) TFLITE_OPS_INLINE {
      return counts_of(read<Vec<Level, 2 * kLanes>>(levels + v * 2 * kLanes),
                       static_cast<int16_t>(from.zero_point));
    });
    pass(sums, [&](int v) TFLITE_OPS_INLINE {
      const auto pair = int16x8_t(counts[v / 2]);
      return Sums(vmovl_s16(v % 2 ? vget_high_s16(pair) : vget_low_s16(pair)));
    });
#else
    pass(sums, [&](int v) TFLITE_OPS_INLINE { return load_widened(levels + v * kLanes) - from.zero_point; });
#endif
    pass(values, [&](int v) TFLITE_OPS_INLINE { return convert<float>(sums[v]); });
    pass(values, [&](int v) TFLITE_OPS_INLINE { return values[v] * from.scale; });
    TFLITE_OPS_UNROLL
    for (int v = 0; v < kVectors; ++v) store(to + v * kLanes, values[v]);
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
  // An array of them would stay in memory.
  const uint8x16x4_t first = vld1q_u8_x4(table);
  const uint8x16x4_t second = vld1q_u8_x4(table + kPart);
  const uint8x16x4_t third = vld1q_u8_x4(table + 2 * kPart);
  const uint8x16x4_t fourth = vld1q_u8_x4(table + 3 * kPart);
  map_row<kVectorBytes>(input, output, count, [&](const uint8_t* from, uint8_t* to) TFLITE_OPS_INLINE {
    const uint8x16_t indices = vld1q_u8(from);
    uint8x16_t found = vqtbl4q_u8(first, indices);
    found = vqtbx4q_u8(found, second, indices - vdupq_n_u8(kPart));
    found = vqtbx4q_u8(found, third, indices - vdupq_n_u8(2 * kPart));
    vst1q_u8(to, vqtbx4q_u8(found, fourth, indices - vdupq_n_u8(3 * kPart)));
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

// A key has a level in its upper byte, and in its lower one a rank that falls with the channel.
void arg_max_of_levels(const uint8_t* scores, int64_t pixels, int64_t channels, Type type, void* classes) {
  constexpr int kPart = kLevelArgMaxChannels.begin;
  using Bytes = Vec<uint8_t, 2 * kPart>;
  using Keys = Vec<std::conditional_t<std::is_signed_v<Level>, int16_t, uint16_t>, kPart>;
  const auto keys_at = [](const uint8_t* levels, Bytes ranks) TFLITE_OPS_INLINE {
    return Keys(shuffle<Interleave<0>>(ranks, Bytes(Vec<uint64_t, 2>{read<uint64_t>(levels)})));
  };
  const Bytes first_ranks = generate<Bytes>([](int i) { return UINT8_MAX - i; });
  // The last part overlaps the one before it.
  const int64_t last = channels - kPart;
  const Bytes last_ranks = first_ranks - static_cast<uint8_t>(last);
  for (int64_t pixel = 0; pixel < pixels; ++pixel, scores += channels) {
    Keys best = keys_at(scores + last, last_ranks);
    Bytes ranks = first_ranks;
    for (int64_t channel = 0; channel < last; channel += kPart, ranks -= kPart)
      best = greater(best, keys_at(scores + channel, ranks));
    best = greater(best, __builtin_shufflevector(best, best, 4, 5, 6, 7, 0, 1, 2, 3));
    best = greater(best, __builtin_shufflevector(best, best, 2, 3, 0, 1, 6, 7, 4, 5));
    const uint8_t channel = static_cast<uint8_t>(~greater(best[0], best[1]));
    if (type == Type::kInt32) {
      static_cast<int32_t*>(classes)[pixel] = channel;
    } else {
      static_cast<int64_t*>(classes)[pixel] = channel;
    }
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
