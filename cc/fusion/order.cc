#include "fusion/order.h"

#include <utility>

#include "fusion/groups/resample.h"

namespace tflite_ops {
namespace {

bool enlarges(const Group& group, const Tensors& tensors) {
  const auto* resize = dynamic_cast<const ResampleGroup*>(&group);
  return resize && resize->enlarges(tensors);
}

}  // namespace

void postpone_enlargements(FusedGraph& fused) {
  std::map<int, std::unique_ptr<Group>> waiting;  // By output.
  for (std::unique_ptr<Group>& group : std::exchange(fused.groups, {})) {
    for (int tensor : group->reads()) {
      if (auto needed = waiting.extract(tensor)) fused.groups.push_back(std::move(needed.mapped()));
    }
    const int output = group->outputs[0];
    if (enlarges(*group, fused.tensors) && fused.tensors.is_internal(output)) {
      waiting[output] = std::move(group);
    } else {
      fused.groups.push_back(std::move(group));
    }
  }
}

}  // namespace tflite_ops
