// Before a resize, a runtime undoes any delegate that cannot follow it, such as the XNNPACK of tflite-runtime
// 2.14. It then replaces each float16 input of each node by what DEQUANTIZE makes of it, or else by no
// tensor. This puts those of our ops back.
#pragma once

#include <map>

#include "fusion/tensors.h"
#include "tflite/abi.h"

namespace tflite_ops {

class HalfInputs {
 public:
  // To be called whenever the runtime shows us the node, from the first time on.
  void keep(const abi::Context& context, const abi::Node& node) {
    const auto is_half = [&](int tensor) {
      return static_cast<size_t>(tensor) < context.tensors_size &&
             context.tensors[tensor].type == abi::kFloat16;
    };
    const bool gives_halves = node.outputs->size > 0 && is_half(*node.outputs->begin());
    for (int& input : *node.inputs) {
      if (is_half(input)) known_[&input] = input;
      const auto known = known_.find(&input);
      // A later interpreter's node may lie at the same address. So only an input that cannot be right is
      // changed.
      const bool is_wrong = input == kNoTensor || (gives_halves && &input == node.inputs->begin());
      if (is_wrong && known != known_.end() && is_half(known->second)) input = known->second;
    }
  }

 private:
  std::map<const int*, int> known_;
};

}  // namespace tflite_ops
