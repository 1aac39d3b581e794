#include "fusion/claim.h"

#include <map>
#include <numeric>

#include "kernels/kernels.h"

namespace tflite_ops {
namespace {

bool is_conv(Op op) { return op == Op::kConv || op == Op::kDepthwise || op == Op::kTransposedConv; }

// Whether XNNPACK spends a pass over memory, or products with zero, between two such layers that we do not.
bool saves_work(Op producer, Op reader) {
  if (reader == Op::kPrelu) return is_conv(producer) || producer == Op::kAdd;
  // With narrower vectors than XNNPACK's, we would lose more on the other layers than an unpool saves.
  return producer == Op::kUnpool && (reader == Op::kConv || reader == Op::kAdd || reader == Op::kPad) &&
         !kernels_are_held_back();
}

}  // namespace

std::vector<bool> worth_fusing(const std::vector<Layer>& layers) {
  // A run is a set of layers that tensors connect; each layer leads to the one that stands for its run.
  std::vector<size_t> leader(layers.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto run_of = [&](size_t layer) {
    while (leader[layer] != layer) layer = leader[layer] = leader[leader[layer]];
    return layer;
  };
  std::map<int, size_t> producers;
  std::vector<size_t> gains;
  for (size_t i = 0; i < layers.size(); ++i) {
    for (int input : layers[i].inputs) {
      const auto producer = producers.find(input);
      if (producer == producers.end()) continue;
      leader[run_of(producer->second)] = run_of(i);
      if (saves_work(layers[producer->second].op, layers[i].op)) gains.push_back(i);
    }
    for (int output : layers[i].outputs) producers[output] = i;
  }
  std::vector<bool> run_gains(layers.size()), worth;
  for (size_t layer : gains) run_gains[run_of(layer)] = true;
  for (size_t i = 0; i < layers.size(); ++i) worth.push_back(run_gains[run_of(i)]);
  return worth;
}

}  // namespace tflite_ops
