#include "fusion/groups/unpool.h"

#include "base/error.h"
#include "fusion/schedule.h"

namespace tflite_ops {
namespace {

class UnpoolStep final : public Step {
 public:
  UnpoolStep(const UnpoolGroup& group, const Tensors& tensors)
      : unpool_(group.make_op(tensors)), name_(group.name) {
    const Geometry& g = unpool_.plan().geometry;
    kernel = "unpool";
    needs_linear_rows = true;
    reads = {{group.values, Reach::own_rows()}, {group.indices, Reach::own_rows()}};
    writes = {{group.outputs[0], Reach::own_rows(g.y.stride)}};
    if (group.window.is_over_images() && unpool_.splits_into_rows()) bands = pooled_rows(g);
  }

  void begin(const TaskMemory& memory, ThreadPool& threads) override {
    if (bands == 0) naming(name_, [&] { unpool_.run(data(memory), threads, false); });
  }

  void run(const TaskMemory& memory, Range rows) const override {
    naming(name_, [&] { unpool_.run_rows(data(memory), rows, memory.read_soon(writes[0].tensor)); });
  }

 private:
  WindowData data(const TaskMemory& memory) const {
    return {.full = memory.start_of(writes[0].tensor),
            .pooled = memory.start_of(reads[0].tensor),
            .indices = memory.start_of(reads[1].tensor)};
  }

  Unpool unpool_;
  const char* name_;
};

}  // namespace

void UnpoolGroup::add_steps(Schedule& schedule) const {
  schedule.add(std::make_unique<UnpoolStep>(*this, schedule.tensors));
}

}  // namespace tflite_ops
