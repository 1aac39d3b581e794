#include <algorithm>
#include <cmath>

#include "models/random_layers.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

constexpr int kMostOddValues = 8;
constexpr int kSmallSide = 11;

// The more axes, the shorter they are, and the last is the longest.
Ints random_shape(Choices& choices, int size, int axes, bool channels_first) {
  Ints shape = {choices.between(1, 3)};
  for (int axis = 1; axis < axes; ++axis) shape.push_back(choices.between(1, size / axes));
  shape.push_back(choices.between(1, size * 6 / (1 + axes)));
  if (!channels_first) {
    shape.push_back(random_channels(choices));
    return shape;
  }
  // Vectors lie along long rows, or across many small planes.
  const bool many_planes = choices.one_in(4);
  if (many_planes) {
    for (int& side : shape) side = std::min(side, kSmallSide);
  } else {
    shape.back() *= choices.of({1, 4});
  }
  shape.insert(shape.begin() + 1, many_planes ? random_channels(choices) : choices.between(1, 3));
  return shape;
}

abi::ElementType random_type(Choices& choices) {
  if (choices.one_in(3)) return abi::kFloat32;
  return choices.of(
      {abi::kFloat16, abi::kFloat64, abi::kInt8, abi::kUint8, abi::kInt16, abi::kInt32, abi::kInt64});
}

// Floats get some values that are not finite, and narrow integers may be quantized.
void vary_values(Choices& choices, Array& x) {
  if (x.type == abi::kFloat32 || x.type == abi::kFloat16 || x.type == abi::kFloat64) {
    for (int i = choices.between(0, kMostOddValues); i > 0; --i) {
      choices.from(x.values) = choices.of({NAN, INFINITY, -INFINITY});
    }
  } else if (width_of(x.type) <= 2 && choices.one_in(2)) {
    x.scale = 0.5f;
    x.zero_point = choices.between(0, 9);
  }
}

// Flat indices may lie in any order, outside their own windows. Returns an input that holds such.
int add_shuffled_indices(Choices& choices, Builder& builder, int indices) {
  Array shuffled = builder[indices];
  shuffled.role = Array::Role::kInput;
  for (int i = choices.between(1, kMostOddValues); i > 0; --i) {
    const double moved = choices.from(builder[indices].values);
    choices.from(shuffled.values) = moved;
  }
  const int input = builder.input(shuffled.shape);
  builder[input] = shuffled;
  return input;
}

}  // namespace

Model random_pair(Choices& choices, int size) {
  Builder builder(choices.between(0, UINT8_MAX));
  const Dialect dialect =
      choices.of({Dialect::kOwn, Dialect::kOwn, Dialect::kMediaPipe, Dialect::kTensorFlow});
  const bool own = dialect == Dialect::kOwn;
  const bool channels_first = own && choices.one_in(2);
  const int axes = own ? choices.of({2, 2, 1, 3}) : 2;
  const Ints shape = random_shape(choices, size, axes, channels_first);
  const int x = builder.input(shape, own ? random_type(choices) : abi::kFloat32);
  vary_values(choices, builder[x]);

  const bool alone = !own && choices.one_in(3);
  Level level = own ? add_own_pool(choices, builder, x, channels_first ? "channels_first" : "channels_last")
                    : add_standard_pool(choices, builder, x, dialect, !alone);
  if (alone) return builder.build();
  if (choices.one_in(2)) builder[level.pooled.indices].role = Array::Role::kOutput;
  if (level.window.index != "window" && choices.one_in(3)) {
    level.pooled.indices = add_shuffled_indices(choices, builder, level.pooled.indices);
  }
  add_unpool(choices, builder, level, level.pooled.values);
  return builder.build();
}

}  // namespace tflite_ops::test
