// Transposes a matrix in square tiles, each held in vectors.
#include "kernels/transpose.h"
#include "kernels/window/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A larger tile would not fit the registers.
constexpr int kLargestSide = 16;

// Interleaving the first half of the rows with the second, log2(Side) times over, transposes them.
template <class Row, int Side>
TFLITE_OPS_PORTABLE void transpose_by_interleaving(Row (&rows)[Side]) {
  TFLITE_OPS_UNROLL
  for (int round = 0; round < __builtin_ctz(Side); ++round) {
    Row mixed[Side];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Side / 2; ++i) {
      mixed[2 * i] = shuffle<Interleave<0>>(rows[i], rows[Side / 2 + i]);
      mixed[2 * i + 1] = shuffle<Interleave<1>>(rows[i], rows[Side / 2 + i]);
    }
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Side; ++i) rows[i] = mixed[i];
  }
}

template <class T, int Side>
TFLITE_OPS_PORTABLE void transpose_tile(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  Vec<T, Side> rows[Side];
  TFLITE_OPS_UNROLL
  for (int i = 0; i < Side; ++i) rows[i] = load<Vec<T, Side>>(from + i * from_stride);
  if constexpr (sizeof(T) == sizeof(float) && Side == kFloats) {
    // AVX2 needs half as many shuffles this way.
    TFLITE_OPS_ISA::transpose(rows);
  } else {
    transpose_by_interleaving(rows);
  }
  TFLITE_OPS_UNROLL
  for (int i = 0; i < Side; ++i) store(to + i * to_stride, rows[i]);
}

// Takes the largest tiles that fit. The last on each axis overlaps the one before it.
template <class T, int Side>
void transpose_by(const void* input, int64_t rows, int64_t columns, void* output) {
  if constexpr (Side > 1) {
    if (lesser(rows, columns) < Side) return transpose_by<T, Side / 2>(input, rows, columns, output);
  }
  for (int64_t next_row = 0; next_row < rows; next_row += Side) {
    const int64_t row = lesser(next_row, rows - Side);
    for (int64_t next_column = 0; next_column < columns; next_column += Side) {
      const int64_t column = lesser(next_column, columns - Side);
      const T* from = static_cast<const T*>(input) + row * columns + column;
      T* to = static_cast<T*>(output) + column * rows + row;
      transpose_tile<T, Side>(from, columns, to, rows);
    }
  }
}

}  // namespace

TransposeKernel* transpose(Type elements) {
  return with_storage_type(elements, [](auto zero) -> TransposeKernel* {
    using T = decltype(zero);
    return transpose_by<T, lesser(kLanesOf<Vec<T>>, kLargestSide)>;
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
