// From the rows of a picture to the columns of a band, and back.
#include "kernels/frame/band.h"
#include "kernels/transpose.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// How far ahead of the mixing a source row is fetched. A band reads too many rows at once for the processor
// to follow them by itself.
constexpr int kPrefetchBytes = 256;

TFLITE_OPS_PORTABLE constexpr uint32_t element_mask(int bytes) { return ~0u >> (32 - 8 * bytes); }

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

// Calls `visit(columns, locate)` for each block of `Elements`. `locate` gives its address in a source row.
template <int Elements, int ElementBytes, class Visit>
TFLITE_OPS_PORTABLE void for_each_block(const BandRead& read, Visit visit) {
  if (read.row_length < Elements) {
    uint8_t padded[Elements * ElementBytes] = {};
    return visit(read.columns - read.elements.begin * kFloats, [&](ptrdiff_t row) {
      __builtin_memcpy(padded, read.source + row * read.row_stride, read.row_length * ElementBytes);
      return padded;
    });
  }
  for (int64_t next = read.elements.begin; next < read.elements.end; next += Elements) {
    // A block that would pass the row's end steps back over its neighbour.
    const int64_t start = lesser(next, read.row_length - Elements);
    visit(read.columns + (start - read.elements.begin) * kFloats, [&](ptrdiff_t row) {
      const uint8_t* block = read.source + row * read.row_stride + start * ElementBytes;
      __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(block) + kPrefetchBytes));
      return block;
    });
  }
}

template <class Block>
void mix_rows(const BandRead& given) {
  const BandRead read = given;  // The compiler knows that no store changes a copy.
  for_each_block<kBlock, sizeof(typename Block::Element)>(read, [&](float* columns, auto locate) {
    Floats mixed[kParts][kFloats];
    mix_block<Block>(read.rows, mixed, locate);
    for (int part = 0; part < kParts; ++part) {
      store_columns(mixed[part], columns + Block::element(part, 0) * kFloats, Block::element(0, 1) * kFloats);
    }
  });
}

// Bytes are turned four to a lane, and taken apart afterwards.
template <int ElementBytes>
TFLITE_OPS_PORTABLE void turn_rows(const BandRead& given) {
  const BandRead read = given;
  constexpr int kPlaces = 4 / ElementBytes;
  for_each_block<kPlaces * kFloats, ElementBytes>(read, [&](float* columns, auto locate) {
    Words square[kFloats];
    TFLITE_OPS_UNROLL
    for (int row = 0; row < kFloats; ++row) {
      Words words;
      __builtin_memcpy(&words, locate(lesser<int64_t>(row, read.rows.count - 1)), sizeof words);
      square[row] = words;
    }
    transpose(square);
    TFLITE_OPS_UNROLL
    for (int lane = 0; lane < kFloats; ++lane) {
      TFLITE_OPS_UNROLL
      for (int place = 0; place < kPlaces; ++place) {
        const Words column = square[lane] >> 8 * ElementBytes * place & element_mask(ElementBytes);
        store(columns + (lane * kPlaces + place) * kFloats, bit_cast<Floats>(column));
      }
    }
  });
}

template <int ElementBytes>
TFLITE_OPS_PORTABLE void write_elements(const RowWrite& given) {
  const RowWrite write = given;
  constexpr int kPlaces = 4 / ElementBytes;
  constexpr int kElements = kVectorBytes / ElementBytes;
  for (int64_t start = 0; start < write.length; start += kElements) {
    Words square[kFloats];
    TFLITE_OPS_UNROLL
    for (int lane = 0; lane < kFloats; ++lane) {
      square[lane] = Words{};
      TFLITE_OPS_UNROLL
      for (int place = 0; place < kPlaces; ++place) {
        const Words column = load<Words>(write.columns + (start + lane * kPlaces + place) * kFloats);
        square[lane] |= (column & element_mask(ElementBytes)) << 8 * ElementBytes * place;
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

void turn_bytes(const BandRead& read) { turn_rows<1>(read); }

void turn_floats(const BandRead& read) { turn_rows<4>(read); }

BandKernel* mixer_for(Type type) {
  switch (type) {
    case Type::kUint8:
      return mix_rows<ByteBlock<uint8_t>>;
    case Type::kInt8:
      return mix_rows<ByteBlock<int8_t>>;
    case Type::kFloat32:
      return mix_rows<WideBlock<float>>;
    case Type::kInt32:
      return mix_rows<WideBlock<int32_t>>;
    case Type::kInt64:
      return mix_rows<WideBlock<int64_t>>;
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
