// From the rows of a picture to the columns of a band, and back.
#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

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

// Rows are mixed in blocks of this many vectors of floats.
constexpr int kParts = 4;
constexpr int kBlock = kParts * kFloats;

// A vector of bytes is a whole block, with a part for each place within a lane. Widening the bytes in order
// would take shuffles, and the order is of no account once each has become a column.
template <class T>
struct ByteBlock {
  using Element = T;
  static constexpr uint32_t kSignBits = std::is_signed_v<T> ? 0x80808080 : 0;

  [[gnu::always_inline]] static Floats part(const uint8_t* block, int part) {
    Words words;
    __builtin_memcpy(&words, block, sizeof words);
    words ^= kSignBits;
    const Words bits = part < kParts - 1 ? words & (0xffu << 8 * part) : words >> 24;
    return __builtin_convertvector(bit_cast<Integers>(bits), Floats);
  }

  // The bytes in the middle of a lane are left where they are, which saves a shift for each tap.
  static constexpr float correction(int part) { return part == 1 ? 0x1p-8f : part == 2 ? 0x1p-16f : 1; }
  static constexpr int element(int part, int lane) { return lane * kParts + part; }
};

template <class T>
struct WideBlock {
  using Element = T;

  [[gnu::always_inline]] static Floats part(const uint8_t* block, int part) {
    Vec<T, kFloats> elements;
    __builtin_memcpy(&elements, block + part * sizeof elements, sizeof elements);
    return __builtin_convertvector(elements, Floats);
  }

  static constexpr float correction(int) { return 1; }
  static constexpr int element(int part, int lane) { return part * kFloats + lane; }
};

// Mixes one block for each row of a band. `locate` gives that block's address in a source row.
template <class Block, class Locate>
TFLITE_OPS_PORTABLE void mix_block(const FilterRun& rows, Floats (&mixed)[kParts][kFloats], Locate locate) {
  Floats sums[kParts] = {};
  for (int row = 0; row < kFloats; ++row) {
    if (row < rows.count) {
      const FilterTaps taps = rows.taps[row];
      const float* weights = rows.weights + taps.weights;
      TFLITE_OPS_UNROLL
      for (Floats& sum : sums) sum = Floats{};
      for (ptrdiff_t tap = 0; tap < taps.count; ++tap) {
        const uint8_t* block = locate(taps.first + tap);
        TFLITE_OPS_UNROLL
        for (int part = 0; part < kParts; ++part) sums[part] += Block::part(block, part) * weights[tap];
      }
    }
    TFLITE_OPS_UNROLL
    for (int part = 0; part < kParts; ++part) mixed[part][row] = sums[part] * Block::correction(part);
  }
}

// Writes a square's columns, `step` floats apart.
[[gnu::noinline]] void store_columns(const Floats (&rows)[kFloats], float* columns, ptrdiff_t step) {
  Floats square[kFloats];
  TFLITE_OPS_UNROLL
  for (int row = 0; row < kFloats; ++row) square[row] = rows[row];
  transpose(square);
  TFLITE_OPS_UNROLL
  for (int lane = 0; lane < kFloats; ++lane) store(columns + lane * step, square[lane]);
}

template <class Block>
void mix_elements(const RowMix& given) {
  const RowMix mix = given;  // The compiler knows that no store changes a copy.
  constexpr int kElementBytes = sizeof(typename Block::Element);
  for (int64_t next = mix.elements.begin; next < mix.elements.end; next += kBlock) {
    // A block that would pass the row's end steps back over its neighbour.
    const int64_t start = greater<int64_t>(0, lesser(next, mix.row_length - kBlock));
    const uint8_t* source = mix.source + start * kElementBytes;
    Floats mixed[kParts][kFloats];
    if (mix.row_length >= kBlock) {
      mix_block<Block>(mix.rows, mixed, [&](ptrdiff_t row) {
        const uint8_t* block = source + row * mix.row_stride;
        __builtin_prefetch(
            reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(block) + kPrefetchBytes));
        return block;
      });
    } else {
      uint8_t padded[kBlock * kElementBytes] = {};
      mix_block<Block>(mix.rows, mixed, [&](ptrdiff_t row) {
        __builtin_memcpy(padded, source + row * mix.row_stride, mix.row_length * kElementBytes);
        return padded;
      });
    }
    for (int part = 0; part < kParts; ++part) {
      const int64_t first = start - mix.elements.begin + Block::element(part, 0);
      store_columns(mixed[part], mix.columns + first * kFloats, Block::element(0, 1) * kFloats);
    }
  }
}

template <int ElementBytes>
TFLITE_OPS_PORTABLE void write_elements(const RowWrite& given) {
  const RowWrite write = given;
  constexpr int kPlaces = 4 / ElementBytes;
  constexpr int kElements = kVectorBytes / ElementBytes;
  constexpr uint32_t kMask = ~0u >> (32 - 8 * ElementBytes);
  for (int64_t start = 0; start < write.length; start += kElements) {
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
    if (write.rows == kFloats && start + kElements <= write.length) {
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
    const size_t bytes = lesser<int64_t>(kElements, write.length - start) * ElementBytes;
    for (int row = 0; row < write.rows; ++row) {
      __builtin_memcpy(target + row * write.row_stride, &rows[row], bytes);
    }
  }
}

}  // namespace

RowMixer* mixer_for(Type type) {
  switch (type) {
    case Type::kUint8:
      return mix_elements<ByteBlock<uint8_t>>;
    case Type::kInt8:
      return mix_elements<ByteBlock<int8_t>>;
    case Type::kFloat32:
      return mix_elements<WideBlock<float>>;
    case Type::kInt32:
      return mix_elements<WideBlock<int32_t>>;
    case Type::kInt64:
      return mix_elements<WideBlock<int64_t>>;
    case Type::kFloat16:
    case Type::kFloat64:
    case Type::kInt16:
      break;
  }
  return nullptr;
}

void write_rows(const RowWrite& write) {
  if (write.element_bytes == 1) return write_elements<1>(write);
  if (write.element_bytes == 2) return write_elements<2>(write);
  write_elements<4>(write);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
