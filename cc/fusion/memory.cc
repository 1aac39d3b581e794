#include "fusion/memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

namespace tflite_ops {
namespace {

using Home = Placement::Home;

// The rows that one task touches should fit the second-level cache, beside its stage's weights.
constexpr int64_t kTaskBytes = 320 << 10;
constexpr int64_t kStageWeightBytes = 256 << 10;

// Less work than this is done before another thread could start on it.
constexpr double kLeastTaskCycles = 8000;

// Between programs our workers sleep, and XNNPACK's spin on their cores. Less work does not pay for waking
// them.
constexpr double kLeastThreadedCycles = 400000;

struct Life {
  size_t first_stage = 0, last_stage = 0, last_step = 0;
  bool written = false, written_locally = false;
};

class Planner {
 public:
  Planner(const Graph& graph, const Steps& steps)
      : graph_(graph), steps_(steps), lives_(graph.tensors.size()) {}

  MemoryPlan plan(int threads) {
    cut_stages();
    double cycles = 0;
    for (const Stage& stage : plan_.stages) cycles += work_of(stage).cycles;
    plan_.threads = cycles < kLeastThreadedCycles ? 1 : threads;
    for (Stage& stage : plan_.stages) stage.grain = grain(stage);
    lay_out_rows();
    place_in_scratch();
    place_in_arena();
    return std::move(plan_);
  }

 private:
  void cut_stages() {
    int64_t weights = 0;
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Step& step = *steps_[i];
      if (!joins_last_stage(step, weights)) plan_.stages.push_back({i, i, step.slices, 1}), weights = 0;
      Stage& stage = plan_.stages.back();
      stage.end = i + 1, stage.units = std::min(stage.units, step.slices);
      weights += step.weight_bytes;
      const size_t now = plan_.stages.size() - 1;
      for (const Use& use : step.reads) lives_[use.tensor].last_stage = now, lives_[use.tensor].last_step = i;
      for (const Use& use : step.writes) lives_[use.tensor] = {now, now, i, true, use.local};
    }
  }

  bool joins_last_stage(const Step& step, int64_t weights) const {
    if (plan_.stages.empty() || step.slices == 0 || plan_.stages.back().units == 0) return false;
    const auto [fewer, more] = std::minmax(plan_.stages.back().units, step.slices);
    // A few thick bands would neither fit the cache nor keep the threads busy.
    if (more % fewer != 0 || (fewer != more && fewer < 16)) return false;
    if (std::min(weights, step.weight_bytes) > 0 && weights + step.weight_bytes > kStageWeightBytes)
      return false;
    return std::all_of(step.reads.begin(), step.reads.end(), [&](const Use& use) {
      const Life& life = lives_[use.tensor];
      return (use.local && life.written_locally) || !life.written ||
             life.first_stage + 1 < plan_.stages.size();
    });
  }

  struct Work {
    int64_t weight_bytes = 0, tensor_bytes = 1;
    double cycles = 0;  // Roughly.
  };

  Work work_of(const Stage& stage) const {
    Work work;
    std::set<int> tensors;
    for (size_t i = stage.begin; i < stage.end; ++i) {
      for (const Use& use : steps_[i]->reads) tensors.insert(use.tensor);
      for (const Use& use : steps_[i]->writes) tensors.insert(use.tensor);
      work.weight_bytes += steps_[i]->weight_bytes, work.cycles += steps_[i]->products / 16;
    }
    for (int tensor : tensors) work.tensor_bytes += count_bytes(graph_.spec(tensor));
    work.cycles += static_cast<double>(work.tensor_bytes) / 16;
    return work;
  }

  int64_t grain(const Stage& stage) const {
    if (stage.units == 0) return 1;
    const Work work = work_of(stage);
    // Large weights come from far away for every task, so their tasks are larger too.
    const int64_t cached =
        std::max(kTaskBytes, work.weight_bytes / 4) / ceil_div(work.tensor_bytes, stage.units);
    const auto tasks = static_cast<int64_t>(
        std::clamp(work.cycles / kLeastTaskCycles, 1.0, plan_.threads > 1 ? 4.0 * plan_.threads : 1));
    return std::clamp<int64_t>(cached, 1, ceil_div(stage.units, tasks));
  }

  void lay_out_rows() {
    plan_.placements.resize(graph_.tensors.size());
    for (size_t s = 0; s < plan_.stages.size(); ++s) {
      for (size_t i = plan_.stages[s].begin; i < plan_.stages[s].end; ++i) {
        for (const Use& use : steps_[i]->reads) {
          Placement& place = plan_.placements[use.tensor];
          place.read_in_stage |= lives_[use.tensor].written && lives_[use.tensor].first_stage == s;
          if (!use.margins.any()) continue;
          const int64_t pixel = graph_.shape(use.tensor)[3] * 4;
          place.left = std::max(place.left, round_up(use.margins.left * pixel, kCacheLine));
          place.right = std::max(place.right, use.margins.right * pixel);
        }
      }
    }
    for (size_t tensor = 0; tensor < graph_.tensors.size(); ++tensor) {
      const TensorSpec& spec = graph_.tensors[tensor].spec;
      Placement& place = plan_.placements[tensor];
      if (spec.shape.size() == 4) place.rows = std::max<int64_t>(spec.shape[0] * spec.shape[1], 1);
      place.stride = place.row_bytes = count_bytes(spec) / place.rows;
      if (place.left + place.right > 0)
        place.stride = round_up(place.left + place.row_bytes + place.right, kCacheLine);
      if (graph_.tensors[tensor].role != Tensor::Role::kInternal || !lives_[tensor].written) continue;
      const Life& life = lives_[tensor];
      place.home = life.first_stage == life.last_stage && plan_.stages[life.first_stage].units > 0
                       ? Home::kScratch
                       : Home::kArena;
    }
  }

  // Memory that is in use from one moment to another.
  struct Lease {
    int64_t bytes;
    size_t first, last;
    std::vector<int> tensors;
    int64_t offset = 0;
  };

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
    return round_up(count_elements({rows, plan_.placements[tensor].stride}, kMaxElements * 8), kCacheLine);
  }

  void place_in_scratch() {
    int64_t start = 0;
    for (const auto& step : steps_) start = std::max(start, round_up(step->scratch_bytes, kCacheLine));
    plan_.scratch_bytes = start;
    for (const Stage& stage : plan_.stages) {
      std::vector<Lease> leases;
      for (size_t i = stage.begin; i < stage.end; ++i) {
        for (const Use& use : steps_[i]->writes) {
          const Placement& place = plan_.placements[use.tensor];
          if (place.home != Home::kScratch) continue;
          leases.push_back({bytes_of(use.tensor, place.rows / stage.units * stage.grain),
                            i,
                            lives_[use.tensor].last_step,
                            {use.tensor}});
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
    const Placement &from = plan_.placements[residual], &to = plan_.placements[output];
    if (from.home != Home::kArena || from.left != to.left || from.row_bytes != to.row_bytes ||
        from.stride != to.stride)
      return false;
    for (size_t i = stage.begin; i <= step; ++i) {
      for (const Use& use : steps_[i]->reads) {
        if (use.tensor == residual && !use.local) return false;
      }
    }
    return true;
  }

  void place_in_arena() {
    std::vector<Lease> leases;
    std::map<int, size_t> lease_of;
    for (const Stage& stage : plan_.stages) {
      for (size_t i = stage.begin; i < stage.end; ++i) {
        for (const Use& use : steps_[i]->writes) {
          const int tensor = use.tensor;
          if (plan_.placements[tensor].home != Home::kArena) continue;
          lease_of[tensor] =
              can_overwrite(stage, i, tensor) ? lease_of[steps_[i]->overwritable] : leases.size();
          if (lease_of[tensor] == leases.size())
            leases.push_back(
                {bytes_of(tensor, plan_.placements[tensor].rows), lives_[tensor].first_stage, 0, {}});
          leases[lease_of[tensor]].last = lives_[tensor].last_stage;
          leases[lease_of[tensor]].tensors.push_back(tensor);
        }
      }
    }
    plan_.arena_bytes = grant(std::move(leases), 0);
  }

  const Graph& graph_;
  const Steps& steps_;
  std::vector<Life> lives_;
  MemoryPlan plan_;
};

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const Steps& steps, int threads) {
  return Planner(graph, steps).plan(threads);
}

}  // namespace tflite_ops
