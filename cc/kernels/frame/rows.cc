// From the rows of a picture to the columns of a band, and back.
#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Words = Vec<uint32_t>;

// How far ahead of the mixing a source row is fetched. A band reads too many rows at once for the processor
// to follow them by itself.
constexpr int kPrefetchBytes = 128;

// The lower (0) or upper (1) halves of two vectors, interleaved within each group of four lanes.
template <int Part>
struct ZipFours {
  static constexpr int source(int i, int n) { return i % 2 * n + i / 4 * 4 + Part * 2 + i % 4 / 2; }
};

// The even (0) or odd (1) groups of lanes of two vectors, in turn.
template <int Group, int Part>
struct SwapGroups {
  static constexpr int source(int i, int n) { return (i & Group ? n + i - Group : i) + Part * Group; }
};

template <int Group, class V>
TFLITE_OPS_PORTABLE void swap_groups(V (&square)[kFloats]) {
  if constexpr (Group < kFloats) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kFloats; ++i) {
      if (i & Group) continue;
      const V upper = square[i];
      const V lower = square[i + Group];
      square[i] = shuffle<SwapGroups<Group, 0>>(upper, lower);
      square[i + Group] = shuffle<SwapGroups<Group, 1>>(upper, lower);
    }
    swap_groups<2 * Group>(square);
  }
}

// Transposes each block of 4x4, and then the blocks.
template <class V>
TFLITE_OPS_PORTABLE void transpose(V (&square)[kFloats]) {
  TFLITE_OPS_UNROLL
  for (int i = 0; i < kFloats; i += 4) {
    const V even_left = shuffle<ZipFours<0>>(square[i], square[i + 2]);
    const V even_right = shuffle<ZipFours<1>>(square[i], square[i + 2]);
    const V odd_left = shuffle<ZipFours<0>>(square[i + 1], square[i + 3]);
    const V odd_right = shuffle<ZipFours<1>>(square[i + 1], square[i + 3]);
    square[i] = shuffle<ZipFours<0>>(even_left, odd_left);
    square[i + 1] = shuffle<ZipFours<1>>(even_left, odd_left);
    square[i + 2] = shuffle<ZipFours<0>>(even_right, odd_right);
    square[i + 3] = shuffle<ZipFours<1>>(even_right, odd_right);
  }
  swap_groups<4>(square);
}

// A vector of bytes is four vectors of floats: one for each place within a lane. Widening them in order
// would take shuffles, and the order is of no account once each has become a column.
struct ByteSamples {
  static constexpr int kPerLane = 4;

  [[gnu::always_inline]] static Floats unpack(Words words, int place) {
    const Words bits = place < 3 ? words & (0xffu << 8 * place) : words >> 24;
    return __builtin_convertvector(bit_cast<Integers>(bits), Floats);
  }

  // The bytes in the middle of a lane are left where they are, which saves a shift for each tap.
  static constexpr float correction(int place) { return place == 1 ? 0x1p-8f : place == 2 ? 0x1p-16f : 1; }
};

struct FloatSamples {
  static constexpr int kPerLane = 1;

  [[gnu::always_inline]] static Floats unpack(Words words, int) { return bit_cast<Floats>(words); }
  static constexpr float correction(int) { return 1; }
};

// Makes the columns of one source vector. `read` takes the address of that vector in a row.
template <class Samples, class Read>
TFLITE_OPS_PORTABLE void mix_block(const RowMix& mix, const uint8_t* source, float* columns, Read read) {
  constexpr int kPlaces = Samples::kPerLane;
  Floats mixed[kPlaces][kFloats];
  Floats sums[kPlaces] = {};
  for (int row = 0; row < kFloats; ++row) {
    if (row < mix.rows.count) {
      const FilterTaps taps = mix.rows.taps[row];
      const float* weights = mix.rows.weights + taps.weights;
      TFLITE_OPS_UNROLL
      for (Floats& sum : sums) sum = Floats{};
      for (ptrdiff_t tap = 0; tap < taps.count; ++tap) {
        const Words words = read(source + (taps.first + tap) * mix.row_stride);
        TFLITE_OPS_UNROLL
        for (int place = 0; place < kPlaces; ++place) {
          sums[place] += Samples::unpack(words, place) * weights[tap];
        }
      }
    }
    TFLITE_OPS_UNROLL
    for (int place = 0; place < kPlaces; ++place)
      mixed[place][row] = sums[place] * Samples::correction(place);
  }
  for (int place = 0; place < kPlaces; ++place) {
    Floats square[kFloats];
    TFLITE_OPS_UNROLL
    for (int row = 0; row < kFloats; ++row) square[row] = mixed[place][row];
    transpose(square);
    TFLITE_OPS_UNROLL
    for (int lane = 0; lane < kFloats; ++lane) {
      store(columns + (lane * kPlaces + place) * kFloats, square[lane]);
    }
  }
}

template <class Samples>
TFLITE_OPS_PORTABLE void mix_rows(const RowMix& given, uint32_t flipped_bits) {
  const RowMix mix = given;  // The compiler knows that no store changes a copy.
  constexpr int kElementBytes = 4 / Samples::kPerLane;
  constexpr int kBlock = kVectorBytes / kElementBytes;
  if (mix.row_length < kBlock) {
    const auto read_short_row = [&](const uint8_t* row) {
      Words words = {};
      __builtin_memcpy(&words, row, mix.row_length * kElementBytes);
      return words ^ flipped_bits;
    };
    return mix_block<Samples>(mix, mix.source, mix.columns - mix.elements.begin * kFloats, read_short_row);
  }
  const auto read = [flipped_bits](const uint8_t* from) {
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + kPrefetchBytes));
    Words words;
    __builtin_memcpy(&words, from, sizeof words);
    return words ^ flipped_bits;
  };
  for (int64_t next = mix.elements.begin; next < mix.elements.end; next += kBlock) {
    // A block that would pass the row's end steps back over its neighbour.
    const int64_t start = lesser(next, mix.row_length - kBlock);
    float* columns = mix.columns + (start - mix.elements.begin) * kFloats;
    mix_block<Samples>(mix, mix.source + start * kElementBytes, columns, read);
  }
}

template <int ElementBytes>
TFLITE_OPS_PORTABLE void write_elements(const RowWrite& given) {
  const RowWrite write = given;
  constexpr int kPlaces = 4 / ElementBytes;
  constexpr int kBlock = kVectorBytes / ElementBytes;
  constexpr uint32_t kMask = ~0u >> (32 - 8 * ElementBytes);
  for (int64_t start = 0; start < write.length; start += kBlock) {
    Words square[kFloats];
    TFLITE_OPS_UNROLL
    for (int lane = 0; lane < kFloats; ++lane) {
      square[lane] = Words{};
      TFLITE_OPS_UNROLL
      for (int place = 0; place < kPlaces; ++place) {
        const Words column = load<Words>(write.columns + (start + lane * kPlaces + place) * kFloats);
        square[lane] |= (column & kMask) << 8 * ElementBytes * place;
      }
    }
    transpose(square);
    uint8_t* target = write.target + start * ElementBytes;
    if (write.rows == kFloats && start + kBlock <= write.length) {
      TFLITE_OPS_UNROLL
      for (int row = 0; row < kFloats; ++row) {
        const Words words = square[row];
        __builtin_memcpy(target + row * write.row_stride, &words, kVectorBytes);
      }
      continue;
    }
    Words rows[kFloats];
    TFLITE_OPS_UNROLL
    for (int row = 0; row < kFloats; ++row) rows[row] = square[row];
    const size_t bytes = lesser<int64_t>(kBlock, write.length - start) * ElementBytes;
    for (int row = 0; row < write.rows; ++row) {
      __builtin_memcpy(target + row * write.row_stride, &rows[row], bytes);
    }
  }
}

}  // namespace

void mix_bytes(const RowMix& mix) { mix_rows<ByteSamples>(mix, mix.is_signed ? 0x80808080 : 0); }

void mix_floats(const RowMix& mix) { mix_rows<FloatSamples>(mix, 0); }

void write_rows(const RowWrite& write) {
  if (write.element_bytes == 1) return write_elements<1>(write);
  if (write.element_bytes == 2) return write_elements<2>(write);
  write_elements<4>(write);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
