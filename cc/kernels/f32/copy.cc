#include "kernels/f32/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A call of memcpy would cost more than the few bytes of a narrow pixel. A pixel's last piece overlaps the
// one before it.
template <int Piece>
void copy_in_pieces(const CopyRun run) {
  if constexpr (Piece > 1) {
    if (run.bytes < Piece) return copy_in_pieces<Piece / 2>(run);
  }
  const int64_t last = run.bytes - Piece;
  for (int64_t pixel = 0; pixel < run.pixels; ++pixel) {
    const char* from = run.input + pixel * run.input_stride;
    char* to = run.output + pixel * run.output_stride;
    for (int64_t i = 0; i < last; i += Piece) __builtin_memcpy(to + i, from + i, Piece);
    __builtin_memcpy(to + last, from + last, Piece);
  }
}

}  // namespace

void copy_pixels(const CopyRun& run) {
  constexpr int kWidestPiece = greater<int>(TFLITE_OPS_VECTOR_BYTES, 32);
  copy_in_pieces<kWidestPiece>(run);
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
