// Transposes a square of vectors in registers.
#pragma once

#include "kernels/simd.h"

namespace tflite_ops::TFLITE_OPS_ISA {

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

}  // namespace tflite_ops::TFLITE_OPS_ISA
