#include "fusion/lead_ins.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <set>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// Planning walks through all bands.
constexpr int64_t kMostBands = 1 << 14;

// Thicker slabs gain nothing.
constexpr int64_t kThickestSlab = 14;

// With fewer, the rings would hold most of a task's rows.
constexpr int64_t kLeastSlabsPerTask = 4;

// Rings that overflow the cache still beat a whole tensor this many times their size.
constexpr int64_t kLeastShrinkage = 4;

// Where the tasks of two threads meet, both compute the halo. It may be one band in this many.
constexpr int64_t kBandsPerRepeatedBand = 10;

class Planner {
 public:
  Planner(const Tensors& tensors, const Steps& steps, const std::vector<Stage>& stages, int threads)
      : tensors_(tensors), steps_(steps), threads_(threads), last_reader_(tensors.count()) {
    for (const Stage& stage : stages) starts_.insert(stage.begin);
    for (size_t i = 0; i < steps.size(); ++i) {
      for (const Use& use : steps[i]->reads) last_reader_[use.tensor] = i;
    }
  }

  // Of the ways to start the stage earlier that fit the cache, the one that reads the least from memory.
  Stage extended(const Stage& stage) const {
    if (stage.shares > 1) return stage;
    int64_t least = bytes_entering(stage);
    if (stage.bands < 2 || stage.bands > kMostBands || least < profile().caches.task_bytes) return stage;
    const int64_t room = std::max(profile().caches.slab_bytes, least / kLeastShrinkage);
    Stage best = stage;
    for (std::optional<Stage> longer = with_one_more(stage); longer; longer = with_one_more(*longer)) {
      if (size_rings(*longer, 1) > room || repeats_too_much(*longer)) break;
      if (bytes_entering(*longer) > least && !starts_at_a_barrier(*longer)) continue;
      best = *longer;
      least = bytes_entering(best);
    }
    if (best.lead_ins.empty()) return stage;
    int64_t slab = std::clamp<int64_t>(best.bands / (kLeastSlabsPerTask * threads_), 1, kThickestSlab);
    while (size_rings(best, slab) > profile().caches.slab_bytes && slab > 1) --slab;
    best.bands_per_task = bands_per_task(best);
    return best;
  }

 private:
  // Each task starts by computing a halo, so each thread has only one.
  int64_t bands_per_task(const Stage& stage) const { return ceil_div(stage.bands, threads_); }

  // The stage with the step before it as a lead-in, if that can be one.
  std::optional<Stage> with_one_more(Stage stage) const {
    if (stage.begin == 0 || stage.lead_ins.size() == Stage::kMostLeadIns) return std::nullopt;
    const Step& step = *steps_[--stage.begin];
    const Use& output = step.writes[0];
    const bool is_private = tensors_.is_internal(output.tensor) && last_reader_[output.tensor] < stage.end;
    if (!is_private || step.bands < 2 || step.needs_linear_rows || !stays_in_band(tensors_, step, output))
      return std::nullopt;
    // With one image, a band's number tells its rows.
    const Shape& shape = tensors_.shape(output.tensor);
    if (shape.size() != kImageRank || shape[kBatch] != 1) return std::nullopt;
    LeadIn lead_in;
    for (size_t reader = stage.begin + 1; reader < stage.end; ++reader) {
      for (const Use& use : steps_[reader]->reads) {
        if (use.tensor != output.tensor) continue;
        if (use.reach.step == 0 || steps_[reader]->needs_linear_rows) return std::nullopt;
        lead_in.readers.push_back({reader, use.reach});
      }
    }
    stage.lead_ins.insert(stage.lead_ins.begin(), lead_in);
    return stage;
  }

  // Whether a stage starts there in any plan, so that what enters it comes from memory in any case.
  bool starts_at_a_barrier(const Stage& stage) const {
    return starts_.contains(stage.begin) && stage.lead_ins.size() < Stage::kMostLeadIns &&
           !with_one_more(stage);
  }

  int64_t bytes_entering(const Stage& stage) const {
    std::set<int> seen;
    int64_t bytes = 0;
    for (size_t i = stage.begin; i < stage.end; ++i) {
      for (const Use& use : steps_[i]->reads) {
        if (seen.insert(use.tensor).second) bytes += count_bytes(tensors_.spec(use.tensor));
      }
      for (const Use& use : steps_[i]->writes) seen.insert(use.tensor);
    }
    return bytes;
  }

  // Sizes the rings for slabs of this many bands, and returns the bytes that a slab's work touches.
  int64_t size_rings(Stage& stage, int64_t slab) const {
    stage.bands_per_slab = slab;
    for (LeadIn& lead_in : stage.lead_ins) lead_in.ring_rows = 1;
    Range needs[Stage::kMostLeadIns];
    for (Range bands{}; bands.end < stage.bands;) {
      const int64_t task_end = std::min(round_up(bands.end + 1, bands_per_task(stage)), stage.bands);
      bands = {bands.end, std::min(bands.end + slab, task_end)};
      find_needs(steps_, stage, bands, needs);
      for (size_t i = 0; i < stage.lead_ins.size(); ++i) {
        const auto rows =
            static_cast<uint64_t>(needs[i].size() * steps_[stage.begin + i]->writes[0].reach.step);
        stage.lead_ins[i].ring_rows = std::max<int64_t>(stage.lead_ins[i].ring_rows, std::bit_ceil(rows));
      }
    }
    int64_t bytes = bytes_entering(stage) / stage.bands * slab;
    for (size_t i = stage.begin; i < stage.end; ++i) {
      const int output = steps_[i]->writes[0].tensor;
      const int64_t rows = tensors_.rows(output);
      const int64_t held =
          stage.is_lead_in(i) ? stage.lead_ins[i - stage.begin].ring_rows : rows / stage.bands * slab;
      bytes += steps_[i]->weight_bytes + count_bytes(tensors_.spec(output)) / rows * held;
    }
    return bytes;
  }

  bool repeats_too_much(const Stage& stage) const {
    Range above[Stage::kMostLeadIns];
    Range below[Stage::kMostLeadIns];
    find_needs(steps_, stage, {0, stage.bands / 2}, above);
    find_needs(steps_, stage, {stage.bands / 2, stage.bands}, below);
    const int64_t repeated = (above[0].end - below[0].begin) * (threads_ - 1);
    return repeated * kBandsPerRepeatedBand > steps_[stage.begin]->bands;
  }

  const Tensors& tensors_;
  const Steps& steps_;
  int threads_;
  std::vector<size_t> last_reader_;  // By tensor.
  std::set<size_t> starts_;          // The first step of each stage, before any has lead-ins.
};

}  // namespace

std::vector<Stage> with_lead_ins(const Tensors& tensors, const Steps& steps, std::vector<Stage> stages,
                                 int threads) {
  const Planner planner(tensors, steps, stages, threads);
  std::vector<Stage> planned;
  while (!stages.empty()) {
    const size_t taken = planned.emplace_back(planner.extended(stages.back())).begin;
    while (!stages.empty() && stages.back().begin >= taken) stages.pop_back();
    if (!stages.empty()) stages.back().end = taken;
  }
  std::reverse(planned.begin(), planned.end());
  return planned;
}

// Both ends of each need only ever grow with the bands, so a ring that holds one need loses nothing too soon.
void find_needs(const Steps& steps, const Stage& stage, Range bands, Range* needs) {
  for (size_t i = stage.lead_ins.size(); i-- > 0;) {
    const Step& step = *steps[stage.begin + i];
    Range rows = {INT64_MAX, INT64_MIN};
    for (const auto& [reader, reach] : stage.lead_ins[i].readers) {
      const Range read = stage.is_lead_in(reader) ? needs[reader - stage.begin]
                                                  : stage.share_of(steps[reader]->bands, bands);
      rows.begin = std::min(rows.begin, read.begin * reach.step + reach.first);
      rows.end = std::max(rows.end, (read.end - 1) * reach.step + reach.first + reach.count);
    }
    const int64_t band_rows = step.writes[0].reach.step;
    const int64_t begin = std::clamp<int64_t>(floor_div(rows.begin, band_rows), 0, step.bands);
    needs[i] = {begin, std::clamp(ceil_div(rows.end, band_rows), begin, step.bands)};
  }
}

}  // namespace tflite_ops
