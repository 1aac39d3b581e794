// The loop over a run of windows, which the pool and unpool kernels share.
#pragma once

#include "kernels/window/codes.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

// A run's taps, in registers if `Count` is given.
template <class Codes, int Count>
struct Taps {
  // Whether, at a step of 2, each odd tap lies beside the one before it. `run_taps` sees to that.
  static constexpr bool kArePairs = Count % 2 == 0;

  explicit Taps(const WindowRun& run) {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < Count; ++i) {
      offsets[i] = run.taps[i].offset;
      codes[i] = splat<Codes>(run.taps[i].code);
    }
  }
  template <int Step, class Visit>
  [[gnu::always_inline]] void each(int first, Visit visit) const {
    TFLITE_OPS_UNROLL
    for (int i = first; i < Count; i += Step) visit(i);
  }
  ptrdiff_t offset(int i) const { return offsets[i]; }
  Codes code(int i) const { return codes[i]; }

  ptrdiff_t offsets[Count];
  Codes codes[Count];
};

template <class Codes>
struct Taps<Codes, 0> {
  static constexpr bool kArePairs = false;

  explicit Taps(const WindowRun& run) : taps(run.taps), count(run.tap_count) {}
  template <int Step, class Visit>
  [[gnu::always_inline]] void each(int first, Visit visit) const {
    for (int i = first; i < count; i += Step) visit(i);
  }
  ptrdiff_t offset(int i) const { return taps[i].offset; }
  Codes code(int i) const { return splat<Codes>(taps[i].code); }

  const Tap* taps;
  int count;
};

// A kernel's `vector<Step>(taps, full, pooled, origins)` serves one vector and returns the lanes that failed.
template <class Kernel, int Step, int Count>
[[gnu::noinline]] bool for_each_vector(const WindowRun& run) {
  using Codes = typename Kernel::Codes;
  using Steps = Wrapping<Codes>;
  constexpr int kLanes = kLanesOf<Codes>;
  const Kernel kernel(run);
  const Taps<Codes, Count> taps(run);
  // The last vector of a group overlaps the one before it or, in a narrow group, spills into the next group.
  // What it spills is wrong, and is put right only because the next group is served after this one.
  const auto lanes = static_cast<ptrdiff_t>(run.lanes);
  const ptrdiff_t last = greater<ptrdiff_t>(lanes - kLanes, 0);
  const Steps lane = generate<Steps>([](int i) { return i; });
  const Steps lane_step = splat<Steps>(run.lane_code_step);
  const Steps vector_step = lane_step * kLanes;
  const Steps last_step = splat<Steps>(run.lane_code_step * last);
  const Steps group_step = splat<Steps>(run.code_step);
  const ptrdiff_t full_step = run.full_step;
  const ptrdiff_t pooled_step = run.pooled_step;
  Steps origins = splat<Steps>(run.code) + lane * lane_step;
  Codes failed{};
  ptrdiff_t full = run.full;
  ptrdiff_t pooled = run.pooled;
  for (int64_t groups = run.groups; groups > 0; --groups) {
    Steps codes = origins;
    for (ptrdiff_t i = 0; i < last; i += kLanes, codes += vector_step) {
      failed |= kernel.template vector<Step>(taps, full + i * Step, pooled + i, codes);
    }
    failed |= kernel.template vector<Step>(taps, full + last * Step, pooled + last, origins + last_step);
    full += full_step;
    pooled += pooled_step;
    origins += group_step;
  }
  return !any(failed & (lane < splat<Steps>(lesser<ptrdiff_t>(lanes, kLanes))));
}

template <class Kernel, int Count>
bool run_taps(const WindowRun& run) {
  if (run.lane_step == 1) return for_each_vector<Kernel, 1, Count>(run);
  for (int i = 0; Count % 2 == 0 && i < Count; i += 2) {
    if (run.taps[i + 1].offset != run.taps[i].offset + 1) return for_each_vector<Kernel, 2, 0>(run);
  }
  return for_each_vector<Kernel, 2, Count>(run);
}

// Unrolls for each of `Counts` taps. Every form adds to the library's size, so only what networks use has
// one.
template <class Kernel, int... Counts>
bool run_windows(const WindowRun& run) {
  WindowKernel* form = run_taps<Kernel, 0>;
  ((form = run.tap_count == Counts ? run_taps<Kernel, Counts> : form), ...);
  return form(run);
}

}  // namespace
}  // namespace tflite_ops::TFLITE_OPS_ISA
