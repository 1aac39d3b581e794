// The commonest pools of float32 planes: 2x2, 3x3 and 2x2x2, at a stride of 2. Their vectors run down the
// rows and on through the planes, padding and all, so short rows cost little more than long ones.
#pragma once

#include <optional>

#include "ops/window/sweep.h"

namespace tflite_ops {

class Strips {
 public:
  // Empty for other pools.
  static std::optional<Strips> of(const WindowPlan& plan, float index_bias);

  // Leaves to `sweep` the rows whose vectors would reach outside `rows`, and those with NaN.
  void run(const WindowData& data, Range rows, const Sweep& sweep) const;

 private:
  int64_t run_chunk(const WindowData& data, Range rows, const Sweep& sweep) const;

  Geometry geometry_;
  StripKernel* kernel_ = nullptr;
  StripKernel* twin_kernel_ = nullptr;  // If rows fill at most half a vector.
  StripRun settings_{};                 // The fields that all runs share.
  int64_t chunk_rows_ = 0;
  int64_t spilled_rows_ = 0;  // How many rows after its own a vector may read or write.
};

}  // namespace tflite_ops
