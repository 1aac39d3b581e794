// The steps of a fused graph, in the order in which they run.
#pragma once

#include <map>
#include <set>

#include "fusion/fuser.h"
#include "fusion/step.h"

namespace tflite_ops {

class Schedule {
 public:
  // Has each group add its steps.
  explicit Schedule(const FusedGraph& fused);

  void add(std::unique_ptr<Step> step) { steps.push_back(std::move(step)); }

  // The tensor itself if its rows can have margins, or else a copy.
  int with_room_for_margins(int tensor);

  Tensors tensors;  // The fused graph's, and then those that its steps add.
  Steps steps;

 private:
  std::set<int> gapless_;
  std::map<int, int> copies_;
};

}  // namespace tflite_ops
