#include "fusion/groups/row_map.h"

#include "base/denormals.h"
#include "fusion/schedule.h"

namespace tflite_ops {
namespace {

class RowMapStep final : public Step {
 public:
  RowMapStep(const RowMapGroup& group, const Tensors& tensors) : map_(group.map) {
    kernel = group.kernel;
    reads = {{group.input, Reach::own_rows()}};
    writes = {{group.outputs[0], Reach::own_rows()}};
    bands = tensors.rows(group.input);
    scratch_bytes = group.scratch_bytes;
  }

  void run(const TaskMemory& memory, Range rows) const override {
    [[maybe_unused]] const FlushDenormals flush;
    const Rows input = memory.rows(reads[0].tensor);
    const Rows output = memory.rows(writes[0].tensor);
    for (int64_t row = rows.begin; row < rows.end; ++row)
      map_(input.row<void>(row), output.row<void>(row), memory.scratch());
  }

 private:
  RowMapGroup::Map map_;
};

}  // namespace

void RowMapGroup::add_steps(Schedule& schedule) const {
  schedule.add(std::make_unique<RowMapStep>(*this, schedule.tensors));
}

}  // namespace tflite_ops
