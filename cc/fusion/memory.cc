#include "fusion/memory.h"

#include <algorithm>
#include <map>

namespace tflite_ops {
namespace {

using Home = Placement::Home;

struct Life {
  bool written = false;
  size_t first_stage = 0, last_stage = 0, last_step = 0;
};

// Memory that is in use from one moment to another.
struct Lease {
  int64_t bytes;
  size_t first, last;
  std::vector<int> tensors;
  int64_t offset = 0;
};

class Planner {
 public:
  Planner(const Tensors& tensors, const Steps& steps, const std::vector<Stage>& stages)
      : tensors_(tensors), steps_(steps), stages_(stages), lives_(tensors.count()) {}

  MemoryPlan plan() {
    plan_.placements.resize(tensors_.count());
    for (size_t stage = 0; stage < stages_.size(); ++stage) {
      for (size_t step = stages_[stage].begin; step < stages_[stage].end; ++step) note_uses(stage, step);
    }
    for (int tensor = 0; tensor < tensors_.count(); ++tensor) lay_out_rows(tensor);
    place_in_scratch();
    place_in_arena();
    return std::move(plan_);
  }

 private:
  void note_uses(size_t stage, size_t step) {
    for (const Use& use : steps_[step]->reads) {
      Life& life = lives_[use.tensor];
      life.last_stage = stage;
      life.last_step = step;
      Placement& place = plan_.placements[use.tensor];
      place.read_in_stage |= life.written && life.first_stage == stage;
      if (!use.margins.any()) continue;
      const int64_t pixel_bytes = tensors_.channels(use.tensor) * size_of(tensors_.spec(use.tensor).type);
      place.left = std::max(place.left, round_up(use.margins.left * pixel_bytes, kCacheLine));
      place.right = std::max(place.right, use.margins.right * pixel_bytes);
    }
    if (stages_[stage].is_lead_in(step))
      plan_.placements[steps_[step]->writes[0].tensor].ring_rows =
          stages_[stage].lead_ins[step - stages_[stage].begin].ring_rows;
    for (const Use& use : steps_[step]->writes)
      lives_[use.tensor] = {.written = true, .first_stage = stage, .last_stage = stage, .last_step = step};
  }

  void lay_out_rows(int tensor) {
    const TensorSpec& spec = tensors_.spec(tensor);
    Placement& place = plan_.placements[tensor];
    place.rows = std::max<int64_t>(tensors_.rows(tensor), 1);
    place.row_bytes = count_bytes(spec) / place.rows;
    if (spec.is_quantized()) place.zero = nearest_level(spec, 0);
    const int64_t margins = place.left + place.right;
    place.stride = margins > 0 ? round_up(place.row_bytes + margins, kCacheLine) : place.row_bytes;
    const Life& life = lives_[tensor];
    if (!tensors_.is_internal(tensor) || !life.written) return;
    const bool stays_in_task = life.first_stage == life.last_stage && stages_[life.first_stage].bands > 0;
    place.home = place.ring_rows > 0 ? Home::kRing : stays_in_task ? Home::kScratch : Home::kArena;
  }

  // First fit from `start` on, largest first. Returns the end of the memory used.
  int64_t grant(std::vector<Lease> leases, int64_t start) {
    std::stable_sort(leases.begin(), leases.end(),
                     [](const Lease& a, const Lease& b) { return a.bytes > b.bytes; });
    std::multimap<int64_t, const Lease*> granted;
    int64_t end = start;
    for (Lease& lease : leases) {
      lease.offset = start;
      for (const auto& [offset, other] : granted) {
        if (offset >= lease.offset + lease.bytes) break;
        if (other->first <= lease.last && lease.first <= other->last)
          lease.offset = std::max(lease.offset, offset + other->bytes);
      }
      granted.emplace(lease.offset, &lease);
      for (int tensor : lease.tensors) plan_.placements[tensor].offset = lease.offset;
      end = std::max(end, lease.offset + lease.bytes);
    }
    return end;
  }

  int64_t bytes_of(int tensor, int64_t rows) const {
    constexpr int64_t kMaxBytes = kMaxElements * sizeof(int64_t);
    return round_up(count_elements({rows, plan_.placements[tensor].stride}, kMaxBytes), kCacheLine);
  }

  void place_in_scratch() {
    int64_t start = 0;
    for (const auto& step : steps_) start = std::max(start, round_up(step->scratch_bytes, kCacheLine));
    plan_.scratch_bytes = start;
    for (const Stage& stage : stages_) {
      std::vector<Lease> leases;
      for (size_t step = stage.begin; step < stage.end; ++step) {
        for (const Use& use : steps_[step]->writes) {
          const Placement& place = plan_.placements[use.tensor];
          if (place.home == Home::kRing)
            leases.push_back({bytes_of(use.tensor, place.ring_rows), stage.begin, stage.end, {use.tensor}});
          if (place.home != Home::kScratch) continue;
          leases.push_back({.bytes = bytes_of(use.tensor, place.rows / stage.bands * stage.bands_per_slab),
                            .first = step,
                            .last = lives_[use.tensor].last_step,
                            .tensors = {use.tensor}});
        }
      }
      plan_.scratch_bytes = std::max(plan_.scratch_bytes, grant(std::move(leases), start));
    }
  }

  // A sum that replaces its residual writes to lines that it has just read. No other thread may still need
  // them.
  bool can_overwrite(const Stage& stage, size_t step, int output) const {
    const int residual = steps_[step]->overwritable;
    if (residual == kNoTensor || lives_[residual].last_step != step) return false;
    const Placement& from = plan_.placements[residual];
    const Placement& to = plan_.placements[output];
    const bool same_rows = from.left == to.left && from.row_bytes == to.row_bytes && from.stride == to.stride;
    if (from.home != Home::kArena || !same_rows) return false;
    for (size_t i = stage.begin; i <= step; ++i) {
      for (const Use& use : steps_[i]->reads) {
        if (use.tensor == residual && (stage.is_lead_in(i) || !stays_in_band(tensors_, *steps_[i], use)))
          return false;
      }
    }
    return true;
  }

  void place_in_arena() {
    std::vector<Lease> leases;
    std::map<int, size_t> lease_of;
    for (const Stage& stage : stages_) {
      for (size_t step = stage.begin; step < stage.end; ++step) {
        for (const Use& use : steps_[step]->writes) {
          const Placement& place = plan_.placements[use.tensor];
          const Life& life = lives_[use.tensor];
          if (place.home != Home::kArena) continue;
          if (can_overwrite(stage, step, use.tensor)) {
            lease_of[use.tensor] = lease_of[steps_[step]->overwritable];
          } else {
            lease_of[use.tensor] = leases.size();
            leases.push_back({bytes_of(use.tensor, place.rows), life.first_stage, life.last_stage, {}});
          }
          Lease& lease = leases[lease_of[use.tensor]];
          lease.last = life.last_stage;
          lease.tensors.push_back(use.tensor);
        }
      }
    }
    plan_.arena_bytes = grant(std::move(leases), 0);
  }

  const Tensors& tensors_;
  const Steps& steps_;
  const std::vector<Stage>& stages_;
  std::vector<Life> lives_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Tensors& tensors, const Steps& steps, const std::vector<Stage>& stages) {
  return Planner(tensors, steps, stages).plan();
}

}  // namespace tflite_ops
