#include "fusion/groups/copy.h"

#include "fusion/schedule.h"

namespace tflite_ops {
namespace {

class CopyStep final : public Step {
 public:
  explicit CopyStep(const CopyGroup& group) : spec_(group.spec), sources_(group.sources) {
    const auto& [batch, y, x] = spec_.axes;
    kernel = "copy";
    const Reach reach = batch.is_identity() && y.is_identity() ? Reach::own_rows() : Reach::any_row();
    for (int source : group.sources) {
      if (source != kNoTensor) reads.push_back({source, reach});
    }
    writes = {{group.outputs[0], Reach::own_rows()}};
    bands = batch.output * y.output;
    scratch_bytes = sources_.bytes();
  }

  void run(const TaskMemory& memory, Range rows) const override {
    copy_rows(spec_, sources_.fill(memory), memory.rows(writes[0].tensor), rows);
  }

 private:
  CopySpec spec_;
  SourceTable sources_;
};

}  // namespace

CopyGroup::CopyGroup(const Tensors& tensors, int image) : sources{image} {
  const Shape& shape = tensors.shape(image);
  for (size_t axis : {kBatch, kHeight, kWidth})
    spec.axes[axis] = {.input = shape[axis], .output = shape[axis]};
  spec.sources = {ChannelSpan::all(shape[kChannels])};
  spec.channels = shape[kChannels];
  spec.values = tensors.spec(image);
}

void CopyGroup::add_steps(Schedule& schedule) const { schedule.add(std::make_unique<CopyStep>(*this)); }

}  // namespace tflite_ops
