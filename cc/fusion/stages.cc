#include "fusion/stages.h"

#include <algorithm>
#include <map>
#include <set>

#include "fusion/lead_ins.h"
#include "fusion/work.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

// Fewer, thicker bands would neither fit the cache nor keep the threads busy.
constexpr int64_t kLeastMergedBands = 16;

// Enough that a thread which runs late leaves the others little to wait for.
constexpr double kTasksPerThread = 4;

// Large weights come from far away for every task, so a task's rows may be this share of them.
constexpr int64_t kWeightBytesPerRowByte = 4;

// The last stage so far, while steps may still join it.
class OpenStage {
 public:
  OpenStage(const Tensors& tensors, size_t first, const Step& step)
      : tensors_(&tensors), stage_{.begin = first, .end = first, .bands = step.bands} {}

  const Stage& stage() const { return stage_; }

  bool admits(const Step& step) const {
    if (step.bands == 0 || stage_.bands == 0) return false;
    const auto [fewer, more] = std::minmax(stage_.bands, step.bands);
    if (more % fewer != 0 || (fewer != more && fewer < kLeastMergedBands)) return false;
    const bool both_have_weights = weight_bytes_ > 0 && step.weight_bytes > 0;
    if (both_have_weights && weight_bytes_ + step.weight_bytes > profile().caches.stage_weight_bytes)
      return false;
    return std::all_of(step.reads.begin(), step.reads.end(), [&](const Use& use) {
      const auto written = written_in_band_.find(use.tensor);
      return written == written_in_band_.end() || (written->second && stays_in_band(*tensors_, step, use));
    });
  }

  void add(const Step& step) {
    ++stage_.end;
    stage_.bands = std::min(stage_.bands, step.bands);
    weight_bytes_ += step.weight_bytes;
    for (const Use& use : step.writes) written_in_band_[use.tensor] = stays_in_band(*tensors_, step, use);
  }

 private:
  const Tensors* tensors_;
  Stage stage_;
  int64_t weight_bytes_ = 0;
  std::map<int, bool> written_in_band_;  // For each tensor that the stage writes.
};

// How many threads get a part of each row, in a stage of the step's own. Bands are better than columns.
int64_t shares_of(const Step& step, int threads) {
  if (step.split == Split::kChannels) return threads;
  if (step.split == Split::kNone || step.bands != 1) return 1;
  const double tasks = Work{.products = step.products}.cycles() / profile().costs.least_task_cycles;
  return static_cast<int64_t>(std::clamp<double>(tasks, 1, threads));
}

std::vector<Stage> cut_stages(const Tensors& tensors, const Steps& steps, int threads) {
  std::vector<Stage> stages;
  for (size_t next = 0; next < steps.size();) {
    OpenStage open(tensors, next, *steps[next]);
    const int64_t shares = shares_of(*steps[next], threads);
    const auto joins = [&](const Step& step) {
      return shares == 1 && shares_of(step, threads) == 1 && open.admits(step);
    };
    do {
      open.add(*steps[next++]);
    } while (next < steps.size() && joins(*steps[next]));
    stages.emplace_back(open.stage()).shares = shares;
  }
  return stages;
}

Work work_of(const Tensors& tensors, const Steps& steps, const Stage& stage) {
  std::set<int> touched;
  double products = 0;
  for (size_t i = stage.begin; i < stage.end; ++i) {
    for (const Use& use : steps[i]->reads) touched.insert(use.tensor);
    for (const Use& use : steps[i]->writes) touched.insert(use.tensor);
    products += steps[i]->products;
  }
  Work work = pass_over(tensors, {touched.begin(), touched.end()}, {});
  work.products = products;
  return work;
}

int64_t bands_per_task(const Tensors& tensors, const Steps& steps, const Stage& stage, int threads) {
  if (stage.bands == 0) return 1;
  const Work work = work_of(tensors, steps, stage);
  int64_t weight_bytes = 0;
  for (size_t i = stage.begin; i < stage.end; ++i) weight_bytes += steps[i]->weight_bytes;
  // Every task reads all the weights. Where those outweigh the rows, each thread gets only one.
  if (outweighs(weight_bytes, work)) return ceil_div(stage.bands, threads);
  const int64_t task_bytes = std::max(profile().caches.task_bytes, weight_bytes / kWeightBytesPerRowByte);
  const int64_t band_bytes = static_cast<int64_t>(work.bytes) / stage.bands + 1;
  const double most_tasks = threads > 1 ? kTasksPerThread * threads : 1;
  const double tasks = std::clamp(work.cycles() / profile().costs.least_task_cycles, 1.0, most_tasks);
  return std::clamp<int64_t>(task_bytes / band_bytes, 1, ceil_div(stage.bands, static_cast<int64_t>(tasks)));
}

}  // namespace

bool stays_in_band(const Tensors& tensors, const Step& step, const Use& use) {
  const Reach& reach = use.reach;
  return reach.first == 0 && reach.count <= reach.step && reach.step * step.bands == tensors.rows(use.tensor);
}

StagePlan plan_stages(const Tensors& tensors, const Steps& steps, int threads) {
  StagePlan plan = {cut_stages(tensors, steps, threads)};
  double cycles = 0;
  for (const Stage& stage : plan.stages) cycles += work_of(tensors, steps, stage).cycles();
  plan.threads = cycles < profile().costs.least_threaded_cycles ? 1 : threads;
  plan.stages = with_lead_ins(tensors, steps, plan.stages, plan.threads);
  for (Stage& stage : plan.stages) {
    if (stage.lead_ins.empty()) {
      stage.bands_per_task = bands_per_task(tensors, steps, stage, plan.threads);
      stage.bands_per_slab = stage.bands_per_task;
    }
    stage.threads = stage.bands_per_task < stage.bands ? plan.threads : 1;
  }
  return plan;
}

}  // namespace tflite_ops
