#include <climits>
#include <cmath>
#include <cstring>

#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

// Small, or at the edge of some limit or type.
int arbitrary_int(Choices& choices) {
  if (!choices.one_in(3)) return choices.between(0, 12) - 2;
  return choices.of({255, 257, 1023, 46341, 65536, 1 << 20, (1 << 20) + 1, 1 << 30, INT_MAX, INT_MIN});
}

enum class TensorFault { kSize, kRank, kType, kQuantization, kRole, kValue };

void damage_tensor(Choices& choices, Array& tensor) {
  using enum TensorFault;
  constexpr int kMostAxes = 6;
  constexpr int kLastTypeCode = 12;
  switch (choices.of({kSize, kRank, kType, kQuantization, kRole, kValue, kValue})) {
    case kSize:
      if (!tensor.shape.empty()) choices.from(tensor.shape) = arbitrary_int(choices);
      return;
    case kRank:
      tensor.shape.resize(choices.between(0, kMostAxes), 1);
      return;
    case kType:
      tensor.type = static_cast<abi::ElementType>(choices.between(0, kLastTypeCode));
      return;
    case kQuantization:
      tensor.scale = choices.of({1.0f, -1.0f, 1e-40f, INFINITY, NAN});
      tensor.zero_point = arbitrary_int(choices);
      return;
    case kRole:
      tensor.role = static_cast<Array::Role>(choices.between(0, static_cast<int>(Array::Role::kOutput)));
      return;
    case kValue:
      choices.from(tensor.values) = choices.one_in(4)
                                        ? choices.of<double>({NAN, INFINITY, -0.5, 1e-42, 0x1p62, 1e30})
                                        : arbitrary_int(choices);
  }
}

// Longer options are a flexbuffer, and shorter ones are int32 fields.
constexpr int kMostFieldBytes = 48;

void overwrite_option(Choices& choices, Operator& node, int value) {
  constexpr int kWidth = sizeof value;
  const int size = static_cast<int>(node.options.size());
  const int last = size - kWidth;
  if (last < 0) return;
  const int at =
      size <= kMostFieldBytes ? kWidth * choices.between(0, last / kWidth) : choices.between(0, last);
  // The sixth field of STRIDED_SLICE is a bool.
  if (node.code != abi::kStridedSlice || at != last) std::memcpy(&node.options[at], &value, kWidth);
}

enum class NodeFault { kConnection, kTensorCount, kOptionsSize, kOption };

void damage_node(Choices& choices, Operator& node, int tensor_count) {
  using enum NodeFault;
  constexpr int kMostTensors = 4;
  Ints& tensors = choices.one_in(4) ? node.outputs : node.inputs;
  const int tensor = choices.between(kNoTensor, tensor_count - 1);
  const int value = arbitrary_int(choices);
  switch (choices.of({kConnection, kTensorCount, kOptionsSize, kOption, kOption, kOption})) {
    case kConnection:
      if (!tensors.empty()) choices.from(tensors) = tensor;
      return;
    case kTensorCount:
      tensors.resize(choices.between(0, kMostTensors), tensor);
      return;
    case kOptionsSize:
      // The runtime itself fills in a builtin op's whole struct.
      if (node.code == abi::kCustom) node.options.resize(choices.between(0, kMostFieldBytes));
      return;
    case kOption:
      overwrite_option(choices, node, value);
  }
}

}  // namespace

Model with_other_size(Choices& choices, Model model) {
  constexpr int kResizedAxes = 3;
  for (size_t axis = 0; axis < kResizedAxes; ++axis) {
    const int factor = choices.of({1, 1, 2, 3});
    const int change = choices.of({0, 0, 0, 1, -1, 4});
    for (Array& tensor : model.tensors) {
      if (tensor.role != Array::Role::kConstant && axis + 1 < tensor.shape.size() &&
          (axis == 0 || tensor.shape[axis] > 1))
        tensor.shape[axis] = tensor.shape[axis] * factor + change;
    }
  }
  return model;
}

void damage(Choices& choices, Model& model) {
  if (choices.one_in(2))
    return damage_node(choices, choices.from(model.nodes), static_cast<int>(model.tensors.size()));
  damage_tensor(choices, choices.from(model.tensors));
}

}  // namespace tflite_ops::test
