// Short rows and narrow pixels waste most lanes of a vector that lies along them. With this table, a pool's
// vectors lie along its results in memory, across pixels, rows and planes, and each lane picks the cells that
// it needs.
#pragma once

#include <optional>
#include <vector>

#include "kernels/window/kernels.h"
#include "ops/window/plan.h"

namespace tflite_ops {

class PickTable {
 public:
  // Empty where there is no such kernel, or where it would not pay.
  static std::optional<PickTable> of(const WindowPlan& plan, float index_bias);

  // It serves pooled rows only in whole strips: one row, or some slices. A slice is an image's plane at one
  // z.
  int64_t strip_rows() const { return strip_rows_; }
  bool serves(Range rows) const { return rows.begin % strip_rows_ == 0 && rows.end % strip_rows_ == 0; }

  // Fails if a window starts with NaN. It reads only from the first row that the windows reach to the last.
  bool run(const WindowData& data, Range rows) const;

 private:
  class Builder;

  // A vector of results, and the like ones that follow it.
  struct Piece {
    int lanes;
    size_t number;  // Of its loads and picks.
    Place start;    // From its strip's origin.
    Repeat along{};
  };

  // The rows of a slice that start strips with the same pieces.
  struct Band {
    Range rows;
    std::vector<Piece> pieces;
  };

  bool run_piece(const Piece& piece, PickRun& run, Repeat blocks, Repeat rows) const;

  Geometry geometry_;
  PickKernel* kernel_ = nullptr;
  PickRun settings_{};  // The fields that all runs share.
  int64_t strip_rows_ = 1;
  std::vector<Band> bands_;
  std::vector<int64_t> loads_;
  std::vector<Picks> picks_;
};

}  // namespace tflite_ops
