#include <climits>
#include <cmath>
#include <cstring>

#include "random_models.h"

namespace tflite_ops::test {
namespace {

int arbitrary_int(Choices& choices) {
  if (!choices.one_in(3)) return choices.between(0, 12) - 2;
  return choices.of({255, 257, 1023, 46341, 65536, 1 << 20, (1 << 20) + 1, 1 << 30, INT_MAX, INT_MIN});
}

void damage_tensor(Choices& choices, Array& tensor) {
  switch (choices.between(0, 6)) {
    case 0:
      if (!tensor.shape.empty()) choices.from(tensor.shape) = arbitrary_int(choices);
      return;
    case 1:
      return tensor.shape.resize(choices.between(0, 6), 1);
    case 2:
      tensor.type = static_cast<abi::ElementType>(choices.between(0, 12));
      return;
    case 3:
      tensor.scale = choices.of({1.0f, -1.0f, 1e-40f, INFINITY, NAN}),
      tensor.zero_point = arbitrary_int(choices);
      return;
    case 4:
      tensor.role = static_cast<Array::Role>(choices.between(0, 3));
      return;
    default:
      choices.from(tensor.values) = choices.one_in(4)
                                        ? choices.of<double>({NAN, INFINITY, -0.5, 1e-42, 0x1p62, 1e30})
                                        : arbitrary_int(choices);
  }
}

void damage_node(Choices& choices, Operator& node, int tensor_count) {
  Ints& tensors = choices.one_in(4) ? node.outputs : node.inputs;
  const int tensor = choices.between(-1, tensor_count - 1), value = arbitrary_int(choices);
  switch (choices.between(0, 5)) {
    case 0:
      if (!tensors.empty()) choices.from(tensors) = tensor;
      return;
    case 1:
      return tensors.resize(choices.between(0, 4), tensor);
    case 2:
      // The runtime itself fills in a builtin op's whole struct.
      if (node.code == abi::kCustom) node.options.resize(choices.between(0, 48));
      return;
    default:
      const int last = static_cast<int>(node.options.size()) - 4;
      if (last < 0) return;
      const bool fields_only = node.options.size() <= 48;
      const int at = fields_only ? 4 * choices.between(0, last / 4) : choices.between(0, last);
      // The sixth field of STRIDED_SLICE is a bool.
      if (node.code != abi::kStridedSlice || at != last) std::memcpy(&node.options[at], &value, sizeof value);
  }
}

}  // namespace

void damage(Choices& choices, Model& model) {
  if (choices.one_in(2))
    return damage_node(choices, choices.from(model.nodes), static_cast<int>(model.tensors.size()));
  damage_tensor(choices, choices.from(model.tensors));
}

}  // namespace tflite_ops::test
