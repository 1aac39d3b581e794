// Decides which steps run together, band by band, and how threads share them.
#pragma once

#include "fusion/step.h"

namespace tflite_ops {

// A step that runs ahead of its readers. See lead_ins.h.
struct LeadIn {
  struct Reader {
    size_t step;
    Reach reach;
  };
  std::vector<Reader> readers;
  int64_t ring_rows = 0;  // A power of two.
};

// Steps that pass rows from one to the next while they are in the cache. Threads meet between stages.
struct Stage {
  static constexpr size_t kMostLeadIns = 12;

  size_t begin, end;  // Its steps.
  int64_t bands;  // How many equal bands all but its lead-ins can be cut into; 0 for a step that has none.
  std::vector<LeadIn> lead_ins;  // Its first steps.
  int threads = 1;               // That share its bands.
  int64_t bands_per_task = 1;    // What a thread takes at once,
  int64_t bands_per_slab = 1;    // and what of that goes through the steps at once.
  int64_t shares = 1;            // With more, it has one step, and each task is a part of all its rows.

  // Each thread's tasks cover the same part of the image in every stage, so that its rows stay in its cache.
  int64_t tasks_per_thread() const { return ceil_div(ceil_div(bands, threads), bands_per_task); }
  Range bands_of(int64_t task) const {
    const int64_t each = ceil_div(bands, threads);
    const int64_t thread = task / tasks_per_thread();
    const int64_t first = thread * each + task % tasks_per_thread() * bands_per_task;
    return {first, lesser(first + bands_per_task, lesser((thread + 1) * each, bands))};
  }

  bool is_lead_in(size_t step) const { return step < begin + lead_ins.size(); }

  // The part of a step's bands, or of a tensor's rows, that goes with these bands of the stage.
  Range share_of(int64_t total, Range part) const {
    return {total / bands * part.begin, total / bands * part.end};
  }
};

struct StagePlan {
  std::vector<Stage> stages;
  int threads = 1;  // All that were offered, or one.
};

StagePlan plan_stages(const Tensors& tensors, const Steps& steps, int threads);

// Whether each band of a step touches only the same share of the tensor's rows.
bool stays_in_band(const Tensors& tensors, const Step& step, const Use& use);

}  // namespace tflite_ops
