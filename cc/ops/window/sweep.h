// The walk over windows that pool and unpool share. It cuts rows into runs that whole vectors can serve
// without leaving the rows that it was given, and hands what remains to the op's scalar form.
#pragma once

#include "kernels/window/kernels.h"
#include "ops/window/plan.h"

namespace tflite_ops {

inline bool vectors_lie_along_x(const Geometry& g) { return g.channels == 1 && g.x.stride <= 2; }

struct Sweep {
  // Serves all channels of one window, whose first is element `pooled`.
  using Scalar = bool(const Sweep& sweep, const WindowData& data, const Site& site, int64_t pooled);

  // Takes the widest vectors that the shape can fill.
  Sweep(const WindowPlan& plan, WindowKernelFor* WindowKernels::* kernel, Scalar* scalar);

  // False as soon as the scalar form fails. That also repeats whatever the vectors failed at.
  bool run(const WindowData& data, Range rows) const;

  Geometry geometry;
  Scalar* scalar;
  WindowKernel* vectors;
  int lanes;
  // A pool writes nothing but pooled rows, so the next one puts right what spills into it.
  bool may_spill_across_rows = false;
  WindowRun settings{};  // The fields that all runs share.

 private:
  class Walk;
};

}  // namespace tflite_ops
