#include "fusion/program.h"

#include <chrono>
#include <cstring>
#include <set>

namespace tflite_ops {

void Workspace::reserve(int64_t bytes) {
  if (bytes <= size) return;
  memory = Buffer<char>(bytes);
  size = bytes;
}

class Program::TaskFrame final : public Frame {
 public:
  TaskFrame(const Program& program, const std::vector<void*>& data, const Stage& stage, int64_t first_unit,
            int thread)
      : plan_(program.plan_),
        data_(data),
        arena_(program.workspace_->memory.get()),
        scratch_(arena_ + plan_.arena_bytes + thread * plan_.scratch_bytes),
        units_(stage.units),
        first_unit_(first_unit) {}

  Rows rows(int tensor) const override {
    const Placement& place = plan_.placements[tensor];
    if (place.home == Placement::Home::kRuntime) {
      return {static_cast<size_t>(tensor) < data_.size() ? reinterpret_cast<uintptr_t>(data_[tensor]) : 0,
              place.stride};
    }
    const bool whole = place.home == Placement::Home::kArena;
    const int64_t absent = whole ? 0 : place.rows / units_ * first_unit_ * place.stride;
    return {reinterpret_cast<uintptr_t>((whole ? arena_ : scratch_) + place.offset + place.left) -
                static_cast<uintptr_t>(absent),
            place.stride};
  }

  bool read_soon(int tensor) const override { return plan_.placements[tensor].read_in_stage; }
  void* scratch() const override { return scratch_; }

 private:
  const MemoryPlan& plan_;
  const std::vector<void*>& data_;
  char *arena_, *scratch_;
  int64_t units_, first_unit_;
};

Program::Program(Graph graph, std::shared_ptr<Workspace> workspace) : workspace_(std::move(workspace)) {
  steps_ = make_steps(graph, match(graph));
  plan_ = plan_memory(graph, steps_, workspace_->threads.threads());
  workspace_->reserve(plan_.arena_bytes + plan_.threads * plan_.scratch_bytes);

  std::set<int> reported;
  for (const Stage& stage : plan_.stages) {
    StageReport& report = report_.emplace_back();
    for (size_t i = stage.begin; i < stage.end; ++i) {
      report.kernels += (i == stage.begin ? "" : " + ") + std::string(steps_[i]->kernel);
      for (int node : steps_[i]->nodes) {
        if (reported.insert(node).second) report.nodes.push_back(node);
      }
    }
  }
}

void Program::run(const std::vector<void*>& data) {
  using Clock = std::chrono::steady_clock;
  ThreadPool alone(1), &threads = plan_.threads > 1 ? workspace_->threads : alone;
  Clock::time_point start = Clock::now();
  for (size_t s = 0; s < plan_.stages.size(); ++s) {
    const Stage& stage = plan_.stages[s];
    for (size_t i = stage.begin; i < stage.end; ++i)
      steps_[i]->begin(TaskFrame(*this, data, stage, 0, 0), threads);
    threads.run(stage.units, stage.grain, [&](Range units, int thread) {
      run_task(stage, TaskFrame(*this, data, stage, units.begin, thread), units);
    });
    const Clock::time_point end = Clock::now();
    report_[s].seconds += std::chrono::duration<double>(end - start).count();
    start = end;
  }
}

void Program::run_task(const Stage& stage, const TaskFrame& frame, Range units) const {
  for (size_t i = stage.begin; i < stage.end; ++i) {
    const Step& step = *steps_[i];
    const int64_t slices = step.slices / stage.units;
    step.run(frame, {units.begin * slices, units.end * slices});

    // Memory is reused, so margins are cleared whenever their rows are written.
    const Placement& place = plan_.placements[step.writes[0].tensor];
    if (place.stride == place.row_bytes) continue;
    const Rows rows = frame.rows(step.writes[0].tensor);
    for (int64_t row = place.rows * units.begin / stage.units; row < place.rows * units.end / stage.units;
         ++row) {
      std::memset(rows.row<char>(row) - place.left, 0, place.left);
      std::memset(rows.row<char>(row) + place.row_bytes, 0, place.right);
    }
  }
}

}  // namespace tflite_ops
