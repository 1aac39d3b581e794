// Winograd's minimal filtering, down the rows only. A tile's output rows are a polynomial product, which is
// found by evaluating both factors at a few points: 6 products instead of 12 for four rows of a 3-row kernel.
#pragma once

#include "base/portable.h"

namespace tflite_ops {

constexpr int kMaxPoints = 8;

struct WinogradTile {
  int taps, outputs;
  int points;  // As many as the input rows of a tile. The last is infinity.

  float to_points[kMaxPoints][kMaxPoints];           // [point][input row]
  double weights_to_points[kMaxPoints][kMaxPoints];  // [point][kernel row]
  float from_points[kMaxPoints][kMaxPoints];         // [output row][point]
};

// The point that counts once in every output, and so can carry the bias.
constexpr int kUnitPoint = 1;

// For 3, 5 or 7 taps. More than eight points would cost too many of a float's digits.
TFLITE_OPS_PORTABLE constexpr WinogradTile winograd_tile(int taps) {
  constexpr double kPoints[] = {0, 1, -1, 2, -2, 0.5, -0.5};
  WinogradTile tile{};
  tile.taps = taps;
  tile.points = taps == 3 ? 6 : 8;
  tile.outputs = tile.points - taps + 1;
  const int finite = tile.points - 1;
  for (int point = 0; point < tile.points; ++point) {
    // The polynomial whose roots are the other finite points, and its value here.
    double polynomial[kMaxPoints] = {1}, value = 1;
    for (int other = 0; other < finite; ++other) {
      if (other == point) continue;
      for (int i = finite; i >= 0; --i)
        polynomial[i] = (i ? polynomial[i - 1] : 0) - kPoints[other] * polynomial[i];
      if (point < finite) value *= kPoints[point] - kPoints[other];
    }
    double power = 1;
    for (int i = 0; i < tile.points; ++i, power *= point < finite ? kPoints[point] : 0) {
      tile.to_points[point][i] = static_cast<float>(polynomial[i]);
      tile.weights_to_points[point][i] = point < finite ? power / value : i == taps - 1;
      tile.from_points[i][point] = point < finite ? static_cast<float>(power) : i == tile.outputs - 1;
    }
  }
  return tile;
}

}  // namespace tflite_ops
