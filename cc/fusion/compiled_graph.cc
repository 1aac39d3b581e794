#include "fusion/compiled_graph.h"

#include <cstring>
#include <set>

#include "base/platform.h"
#include "fusion/lead_ins.h"
#include "fusion/schedule.h"

namespace tflite_ops {
namespace {

// Memory is reused, so margins are cleared whenever their rows are written.
void clear_margins(const Placement& place, const Rows& rows, Range written) {
  for (int64_t row = written.begin; row < written.end; ++row) {
    std::memset(rows.row<char>(row) - place.left, place.zero, place.left);
    std::memset(rows.row<char>(row) + place.row_bytes, place.zero, place.right);
  }
}

}  // namespace

std::shared_ptr<const int64_t> Workspace::reserve(int64_t bytes) {
  std::erase_if(reservations_, [](const auto& reservation) { return reservation.expired(); });
  int64_t needed = bytes;
  for (const auto& reservation : reservations_) needed = greater(needed, *reservation.lock());
  if (needed != size_) memory_ = Buffer<char>(needed);
  size_ = needed;
  auto reservation = std::make_shared<const int64_t>(bytes);
  reservations_.push_back(reservation);
  return reservation;
}

class CompiledGraph::Memory final : public TaskMemory {
 public:
  Memory(const CompiledGraph& graph, const std::vector<void*>& data, const Stage& stage, int64_t first_band,
         int thread, Share share = {})
      : plan_(graph.memory_),
        data_(data),
        arena_(graph.workspace_->memory()),
        scratch_(arena_ + plan_.arena_bytes + thread * plan_.scratch_bytes),
        bands_(stage.bands),
        first_band_(first_band),
        share_(share) {}

  Rows rows(int tensor) const override {
    if (tensor == kNoTensor) return {};
    const Placement& place = plan_.placements[tensor];
    if (place.home == Placement::Home::kRuntime) {
      // An empty tensor that fusion added is never written, and so has no other home.
      const bool has_data = static_cast<size_t>(tensor) < data_.size();
      return Rows::at(has_data ? data_[tensor] : nullptr, place.stride);
    }
    if (place.home == Placement::Home::kArena)
      return Rows::at(arena_ + place.offset + place.left, place.stride);
    const char* first = scratch_ + place.offset + place.left;
    if (place.home == Placement::Home::kScratch)
      return Rows::at(first, place.stride, place.rows / bands_ * first_band_);
    Rows ring = Rows::at(first, place.stride);
    ring.mask = place.ring_rows - 1;
    return ring;
  }

  bool read_soon(int tensor) const override { return plan_.placements[tensor].read_in_stage; }
  void* scratch() const override { return scratch_; }
  Share share() const override { return share_; }

 private:
  const MemoryPlan& plan_;
  const std::vector<void*>& data_;
  char *arena_, *scratch_;
  int64_t bands_, first_band_;
  Share share_;
};

CompiledGraph::CompiledGraph(const Graph& graph, std::shared_ptr<Workspace> workspace)
    : workspace_(std::move(workspace)) {
  const FusedGraph fused = fuse(graph);
  refusals_ = fused.refusals;
  Schedule schedule(fused);
  steps_ = std::move(schedule.steps);
  stages_ = plan_stages(schedule.tensors, steps_, workspace_->threads.threads());
  memory_ = plan_memory(schedule.tensors, steps_, stages_.stages);
  reservation_ = workspace_->reserve(memory_.arena_bytes + stages_.threads * memory_.scratch_bytes);
  start_report();
}

void CompiledGraph::start_report() {
  std::set<int> reported;
  for (const Stage& stage : stages_.stages) {
    StageReport& report = report_.emplace_back();
    for (size_t i = stage.begin; i < stage.end; ++i) {
      if (i > stage.begin) report.kernels += " + ";
      report.kernels += steps_[i]->kernel;
      for (int node : steps_[i]->nodes) {
        if (reported.insert(node).second) report.nodes.push_back(node);
      }
    }
  }
}

void CompiledGraph::run(const std::vector<void*>& data) {
  ThreadPool alone(1);
  ThreadPool& threads = stages_.threads > 1 ? workspace_->threads : alone;
  double start = seconds_now();
  for (size_t s = 0; s < stages_.stages.size(); ++s) {
    const Stage& stage = stages_.stages[s];
    for (size_t i = stage.begin; i < stage.end; ++i)
      steps_[i]->begin(Memory(*this, data, stage, 0, 0), threads);
    if (stage.shares > 1) {
      threads.run(stage.shares, 1, [&](Range share, int thread) {
        const Memory memory(*this, data, stage, 0, thread, {share.begin, stage.shares});
        run_step(*steps_[stage.begin], memory, {0, stage.bands});
      });
    } else {
      threads.run(stage.threads * stage.tasks_per_thread(), 1,
                  [&](Range task, int thread) { run_task(stage, data, stage.bands_of(task.begin), thread); });
    }
    const double end = seconds_now();
    report_[s].seconds += end - start;
    start = end;
  }
}

void CompiledGraph::run_task(const Stage& stage, const std::vector<void*>& data, Range bands,
                             int thread) const {
  // Each lead-in's ring still has the bands before this that are needed.
  int64_t done[Stage::kMostLeadIns] = {};
  for (int64_t first = bands.begin; first < bands.end; first += stage.bands_per_slab) {
    const Range slab = {first, lesser(first + stage.bands_per_slab, bands.end)};
    const Memory memory(*this, data, stage, first, thread);
    Range needs[Stage::kMostLeadIns];
    find_needs(steps_, stage, slab, needs);
    for (size_t i = 0; i < stage.lead_ins.size(); ++i) {
      run_step(*steps_[stage.begin + i], memory, {greater(needs[i].begin, done[i]), needs[i].end});
      done[i] = needs[i].end;
    }
    for (size_t i = stage.begin + stage.lead_ins.size(); i < stage.end; ++i)
      run_step(*steps_[i], memory, stage.share_of(steps_[i]->bands, slab));
  }
}

void CompiledGraph::run_step(const Step& step, const Memory& memory, Range bands) const {
  if (bands.size() <= 0) return;
  step.run(memory, bands);
  const int output = step.writes[0].tensor;
  const Placement& place = memory_.placements[output];
  if (place.stride == place.row_bytes) return;
  const int64_t first = place.rows * bands.begin / step.bands;
  const Range own = memory.share().of(place.rows * bands.end / step.bands - first);
  clear_margins(place, memory.rows(output), {first + own.begin, first + own.end});
}

}  // namespace tflite_ops
