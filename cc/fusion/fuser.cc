#include "fusion/fuser.h"

#include <algorithm>

#include "base/error.h"
#include "fusion/conversions.h"
#include "fusion/last_rules.h"
#include "fusion/order.h"

namespace tflite_ops {

FusedGraph fuse(const Graph& given) {
  const Graph graph = with_conversions(given);
  Fuser fuser;
  fuser.fused_.tensors = graph.tensors;
  for (const Node& node : graph.nodes) {
    for (int input : node.inputs) fuser.readers_[input].push_back(&node);
  }
  for (const Node& node : graph.nodes) naming(node.name, [&] { node.layer->fuse(node, fuser); });
  for (const auto& group : fuser.groups_) {
    if (auto* conv = dynamic_cast<ConvGroup*>(group.get())) apply_last_rules(fuser, *conv);
  }
  fuser.keep_live_groups();
  postpone_enlargements(fuser.fused_);
  return std::move(fuser.fused_);
}

void Fuser::append(std::unique_ptr<Group> group, const Node& node, const std::vector<int>& outputs) {
  if (!group->name) group->name = node.name;
  group->nodes.push_back(node.number);
  group->outputs = outputs;
  const Place place = groups_.insert(groups_.end(), std::move(group));
  for (int output : outputs) producers_[output] = place;
}

// Drops the groups that all their readers have absorbed, and those with nothing to write.
void Fuser::keep_live_groups() {
  std::vector<bool> needed;
  for (int tensor = 0; tensor < tensors().count(); ++tensor)
    needed.push_back(tensors()[tensor].role == Tensor::Role::kOutput);
  for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
    const std::vector<int>& outputs = (*group)->outputs;
    if (std::none_of(outputs.begin(), outputs.end(), [&](int output) { return needed[output]; })) continue;
    if (count_elements(tensors().shape(outputs[0])) == 0) continue;
    for (int tensor : (*group)->reads()) {
      if (tensor != kNoTensor) needed[tensor] = true;
    }
    fused_.groups.push_back(std::move(*group));
  }
  std::reverse(fused_.groups.begin(), fused_.groups.end());
}

}  // namespace tflite_ops
