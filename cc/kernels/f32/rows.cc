// Small loops over floats that lie side by side.
#include "kernels/f32/build.h"
#include "kernels/transpose.h"

namespace tflite_ops::TFLITE_OPS_ISA {

void rows_to_columns(const ColumnsRun& given) {
  const ColumnsRun run = given;
  for_each_piece(run.length, [&](int64_t at, int lanes) TFLITE_OPS_INLINE {
    for (int64_t first = 0; first < run.width; first += kFloats) {
      Floats square[kFloats];
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kFloats; ++i) {
        const float* row = run.rows[first + i];
        square[i] = row ? load_some(row + at, lanes) : Floats{};
      }
      transpose(square);
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kFloats; ++i) {
        if (i < lanes) store(run.output + (at + i) * run.output_stride + first, square[i]);
      }
    }
  });
}

void add_multiple(const float* values, float factor, float* sums, int64_t count) {
  for_each_piece(count, [&](int64_t i, int lanes) TFLITE_OPS_INLINE {
    const Floats sum =
        multiply_add(load_some(values + i, lanes), splat<Floats>(factor), load_some(sums + i, lanes));
    store_some(sums + i, sum, lanes);
  });
}

bool all_finite(const float* values, int64_t count) {
  Vec<int32_t> found{};
  for_each_piece(count, [&](int64_t i, int lanes) TFLITE_OPS_INLINE {
    constexpr int32_t kExponentBits = 0x7f800000;
    found |= (bit_cast<Vec<int32_t>>(load_some(values + i, lanes)) & kExponentBits) == kExponentBits;
  });
  return !any(found);
}

void repeat(const float* values, int64_t count, int64_t times, float* output) {
  const float* end = output + count * times;
  for (int64_t i = 0; i < count; ++i, output += times) {
    // What a whole vector has to spare lands on values that are yet to be written.
    const int64_t length = lesser<int64_t>(round_up(times, kFloats), end - output);
    const Floats value = broadcast<1>(values + i);
    for_each_piece(length,
                   [&](int64_t at, int lanes) TFLITE_OPS_INLINE { store_some(output + at, value, lanes); });
  }
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
