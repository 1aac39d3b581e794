#include "fusion/schedule.h"

#include "base/error.h"
#include "fusion/groups/copy.h"

namespace tflite_ops {

Schedule::Schedule(const FusedGraph& fused) : tensors(fused.tensors) {
  for (const auto& group : fused.groups) {
    for (int tensor : group->gapless()) gapless_.insert(tensor);
  }
  for (const auto& group : fused.groups) {
    naming(group->name, [&] { group->add_steps(*this); });
    steps.back()->nodes = group->nodes;
  }
}

int Schedule::with_room_for_margins(int tensor) {
  if (tensors.is_internal(tensor) && !gapless_.contains(tensor)) return tensor;
  if (!copies_.contains(tensor)) {
    CopyGroup copy(tensors, tensor);
    copy.outputs = {tensors.add({tensors.spec(tensor)})};
    copy.add_steps(*this);
    copies_[tensor] = copy.outputs[0];
  }
  return copies_[tensor];
}

}  // namespace tflite_ops
