// Unpooling for any windows and any indices: fill, then write the values one by one.
#pragma once

#include "base/thread_pool.h"
#include "kernels/scalar/scatter_loop.h"
#include "kernels/window/kernels.h"
#include "ops/window/plan.h"

namespace tflite_ops {

class Scatter {
 public:
  // `advice` ends the error for an index outside its window.
  Scatter(const WindowPlan& plan, Overlap overlap, const char* advice);

  void run(const WindowData& data, ThreadPool& threads) const;

  // Raises the error for the first index in these pooled rows that names no cell, if there is one.
  void check_rows(const void* indices, Range rows) const;

  // Writes the empty value to a range of the output's elements.
  void fill(void* output, Range elements) const;

  int32_t empty_value() const { return plan_.pooled.scale > 0 ? plan_.pooled.zero_point : 0; }

 private:
  class Share;

  // What the vector kernel takes at a time: one period of images, or some small ones.
  struct Stretches {
    int64_t values, cells;
    FlatRun settings;  // The fields that all share.
    std::vector<uint32_t> starts;
  };

  Stretches plan_stretches() const;

  // The output element that index number `element` names. Fails if it names none.
  int64_t target(const void* indices, const Site& site, int64_t channel, int64_t element) const;

  WindowPlan plan_;
  ScatterKernel* kernel_;
  const char* advice_;
  std::vector<int64_t> tap_offsets_;   // In elements, by window offset.
  FlatKernel* flat_kernel_ = nullptr;  // Quicker, where there is one.
  Stretches stretches_{};
};

}  // namespace tflite_ops
