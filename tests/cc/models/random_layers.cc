#include "models/random_layers.h"

#include <algorithm>

namespace tflite_ops::test {

int random_channels(Choices& choices) {
  return choices.one_in(2) ? choices.of({1, 2, 3, 4, 8, 16, 32, 64}) : choices.between(1, 40);
}

Activation random_activation(Choices& choices) {
  return choices.of({kNone, kNone, kNone, kNone, kRelu, kRelu, kReluN1To1, kRelu6});
}

Window random_window(Choices& choices, const Ints& sizes, bool tiles, bool dilates) {
  Window window(Ints(sizes.size()), Ints(sizes.size()));
  window.padding = choices.of({"same", "valid"});
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    window.kernel[axis] = choices.of({2, 2, 2, 3, 3, 1, 1, 4, 5, 7});
    if (window.padding == "valid") window.kernel[axis] = std::min(window.kernel[axis], sizes[axis]);
    window.stride[axis] = tiles ? window.kernel[axis] : choices.of({1, 1, 1, 2, 2, 3, 4});
    window.dilation[axis] = dilates ? choices.of({1, 1, 1, 2, 3, 8}) : 1;
    if (window.extent(axis) > sizes[axis]) window.dilation[axis] = 1;
  }
  return window;
}

Level add_standard_pool(Choices& choices, Builder& builder, int x, Dialect dialect, bool tiles) {
  Window window = random_window(choices, {builder[x].shape[1], builder[x].shape[2]}, tiles, false);
  if (dialect == Dialect::kTensorFlow) {
    window.index = "image";
    return {x, window, dialect, builder.pool(x, window, dialect, choices.of({abi::kInt32, abi::kInt64}))};
  }
  window.activation = random_activation(choices);
  return {x, window, dialect, builder.pool(x, window, dialect, abi::kFloat32)};
}

Level add_own_pool(Choices& choices, Builder& builder, int x, const char* layout) {
  const Ints& shape = builder[x].shape;
  const bool last = layout == std::string("channels_last");
  const Ints sizes(shape.begin() + 2 - last, shape.end() - last);
  const bool tiles = !choices.one_in(3);
  Window window = random_window(choices, sizes, tiles, !tiles);
  window.layout = layout;
  window.index = choices.of({"window", "window", "plane", "image", "tensor"});
  window.activation = random_activation(choices);
  window.ceil_mode = choices.one_in(3);
  if (window.padding == "valid" && choices.one_in(2)) {
    window.padding = "explicit";
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      window.before[axis] = choices.between(0, window.extent(axis) - 1);
      window.after[axis] = choices.between(0, window.extent(axis) - 1);
    }
  }
  const bool fits_a_byte = window.index == "window" && count_of(window.kernel) <= UINT8_MAX + 1;
  const bool narrow = fits_a_byte && choices.one_in(3);
  const abi::ElementType index_type =
      narrow ? abi::kUint8 : choices.of({abi::kInt32, abi::kInt64, abi::kFloat32});
  return {x, window, Dialect::kOwn, builder.pool(x, window, Dialect::kOwn, index_type)};
}

int add_unpool(Choices& choices, Builder& builder, Level level, int values) {
  level.window.activation = kNone;
  if (level.dialect == Dialect::kOwn) {
    level.window.overlap = choices.of({"last", "sum"});
    if (choices.one_in(4)) level.window.activation = random_activation(choices);
  } else if (level.dialect == Dialect::kMediaPipe) {
    level.window.padding = "valid";
  } else if (level.window.padding == "valid") {
    // The flat form would come out too small for the indices.
    level.dialect = Dialect::kOwn;
  }
  return builder.unpool({values, level.pooled.indices}, level.window, level.dialect, level.input,
                        choices.one_in(2));
}

}  // namespace tflite_ops::test
