#include "random_models.h"

#include <algorithm>
#include <cmath>

namespace tflite_ops::test {
namespace {

int random_channels(Choices& choices) {
  return choices.one_in(2) ? choices.of({1, 2, 3, 4, 8, 16, 32, 64}) : choices.between(1, 40);
}

Activation random_activation(Choices& choices) {
  return choices.of({kNone, kNone, kNone, kNone, kRelu, kRelu, kReluN1To1, kRelu6});
}

// A window that fits these sizes, with SAME or VALID padding.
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

// A pool, and what its unpool needs to know.
struct Level {
  int input;
  Window window;
  Dialect dialect;
  Pooled pooled;
};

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
  window.layout = layout, window.index = choices.of({"window", "window", "plane", "image", "tensor"});
  window.activation = random_activation(choices), window.ceil_mode = choices.one_in(3);
  if (window.padding == "valid" && choices.one_in(2)) {
    window.padding = "explicit";
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      window.before[axis] = choices.between(0, window.extent(axis) - 1);
      window.after[axis] = choices.between(0, window.extent(axis) - 1);
    }
  }
  const bool narrow = window.index == "window" && count_of(window.kernel) <= 256 && choices.one_in(3);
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

class Network {
 public:
  Network(Choices& choices, int size) : choices_(choices), builder_(choices.between(0, 255)), size_(size) {
    x_ = builder_.input(
        {choices.of({1, 1, 2, 3}), side(), side(), std::min(random_channels(choices), 2 * size)});
  }

  void add_step() {
    results_.push_back(x_);
    if (choices_.one_in(12)) x_ = choices_.from(results_);
    if (builder_[x_].role == Array::Role::kInternal && choices_.one_in(10))
      builder_[x_].role = Array::Role::kOutput;
    keep_small();
    using N = Network;
    (this->*choices_.of({&N::conv, &N::conv, &N::wide_conv, &N::depthwise, &N::transposed, &N::down, &N::up,
                         &N::up_and_conv, &N::prelu, &N::prelu, &N::per_channel, &N::residual, &N::residual,
                         &N::activate, &N::pad, &N::slice, &N::concat, &N::max_pool, &N::negate}))();
  }

  void up() {
    if (levels_.empty()) down();
    const Level level = levels_.back();
    levels_.pop_back();
    const Ints pooled = builder_[level.pooled.values].shape;
    if (!std::equal(pooled.begin(), pooled.end() - 1, shape().begin())) x_ = level.pooled.values;
    keep_exact();
    if (shape() != pooled) conv_to(pooled[3], Window({1, 1}, {1, 1}));
    x_ = add_unpool(choices_, builder_, level, x_);
  }

  // Wide enough, often, to run without the zeros.
  void up_and_conv() {
    up();
    keep_small();
    Window window({choices_.of({3, 5, 7, 1, 4}), choices_.of({3, 5, 7, 2})}, {1, 1});
    window.padding = "same", window.activation = random_activation(choices_);
    conv_to(choices_.one_in(2) ? choices_.between(30, 140) : random_channels(choices_), window);
  }

  void transposed_as(Dialect dialect) {
    Window window = random_window(choices_, {7, 7}, choices_.one_in(3), false);
    if (dialect == Dialect::kBuiltin) window.activation = random_activation(choices_);
    Ints size;
    for (size_t axis = 0; axis < 2; ++axis) {
      const int slack = choices_.one_in(3) ? choices_.between(0, window.stride[axis] - 1) : 0;
      size.push_back(window.unpooled_size(axis, shape()[axis + 1]) +
                     (window.padding == "same" ? -slack : slack));
    }
    const int channels = affordable(random_channels(choices_), window);
    const Ints filter = {channels, window.kernel[0], window.kernel[1], shape()[3]};
    const bool varies = dialect == Dialect::kMediaPipe && choices_.one_in(4);
    const int weights = varies ? builder_.negate(constant(filter, 1)) : constant(filter, 1);
    x_ = builder_.transposed_conv(x_, weights, bias(channels), window, size, dialect);
  }

  // This makes the delegate take all that is connected to it, with any instruction set.
  void conv_and_prelu() {
    keep_small();
    conv_to(shape()[3], Window({1, 1}, {1, 1}));
    prelu();
  }

  Model build() const { return builder_.build(); }

 private:
  int side() { return choices_.one_in(2) ? 2 * choices_.between(1, size_ / 2) : choices_.between(1, size_); }
  Ints shape() { return builder_[x_].shape; }
  Ints sizes() { return {shape()[1], shape()[2]}; }
  int bias(int channels) { return choices_.one_in(4) ? -1 : constant({channels}, 5); }

  int constant(const Ints& shape, int most) {
    return builder_.constant(shape, most, choices_.one_in(6) ? abi::kFloat16 : abi::kFloat32);
  }

  // Sums must fit the digits of a float32.
  void keep_exact() {
    if (builder_[x_].tolerance > 0.1) negate();
    if (largest_magnitude(builder_[x_]) > 2000) x_ = builder_.activate(x_, kRelu6);
  }

  // The naive loops must stay quick.
  void keep_small() {
    keep_exact();
    const Ints small = {std::min(shape()[0], 4), std::min(shape()[1], 2 * size_),
                        std::min(shape()[2], 2 * size_), std::min(shape()[3], 160)};
    if (small != shape()) x_ = builder_.slice(x_, Ints(4), small, false);
  }

  int affordable(int channels, const Window& window) {
    const size_t products = builder_[x_].values.size() * count_of(window.kernel);
    return std::clamp(static_cast<int>(size_ * size_ * size_t{8000} / products), 1, channels);
  }

  void conv_to(int channels, const Window& window) {
    const int weights = constant({channels, window.kernel[0], window.kernel[1], shape()[3]}, 1);
    x_ = builder_.conv(x_, weights, bias(channels), window);
  }

  Window conv_window() {
    Window window =
        choices_.one_in(4) ? Window({1, 1}, {1, 1}) : random_window(choices_, sizes(), false, true);
    if (choices_.one_in(2)) window.stride = {1, 1};
    window.activation = random_activation(choices_);
    return window;
  }

  void conv() {
    const Window window = conv_window();
    conv_to(affordable(random_channels(choices_), window), window);
  }

  // Of a form for which Winograd's method pays.
  void wide_conv() {
    if (shape()[3] < 16) conv_to(choices_.between(16, 40), Window({1, 1}, {1, 1}));
    keep_exact();
    Window window = conv_window();
    window.kernel = {choices_.of({3, 5, 7}), choices_.of({3, 5, 2})}, window.stride[0] = 1,
    window.padding = "same";
    conv_to(choices_.between(16, 40), window);
  }

  void depthwise() {
    const Window window = conv_window();
    const int weights = constant({1, window.kernel[0], window.kernel[1], shape()[3]}, 2);
    x_ = builder_.depthwise(x_, weights, bias(shape()[3]), window);
  }

  void transposed() { transposed_as(choices_.of({Dialect::kMediaPipe, Dialect::kBuiltin})); }

  void down() {
    // Rounding would decide the ties.
    if (builder_[x_].tolerance > 0) negate();
    const Dialect dialect =
        choices_.of({Dialect::kMediaPipe, Dialect::kOwn, Dialect::kOwn, Dialect::kTensorFlow});
    levels_.push_back(dialect == Dialect::kOwn ? add_own_pool(choices_, builder_, x_, "channels_last")
                                               : add_standard_pool(choices_, builder_, x_, dialect, true));
    x_ = levels_.back().pooled.values;
  }

  void max_pool() { x_ = add_standard_pool(choices_, builder_, x_, Dialect::kBuiltin, false).pooled.values; }
  void prelu() { x_ = builder_.binary(abi::kPrelu, x_, constant({1, 1, choices_.of({shape()[3], 1})}, 2)); }
  void activate() { x_ = builder_.activate(x_, choices_.of({kRelu, kReluN1To1, kRelu6})); }
  void negate() { x_ = builder_.negate(x_); }

  void combine(abi::Builtin code, int other) {
    if (choices_.one_in(2)) std::swap(x_, other);
    x_ = builder_.binary(code, x_, other, random_activation(choices_));
  }

  void per_channel() {
    const int values = constant({choices_.of({shape()[3], 1})}, 3);
    combine(choices_.of({abi::kAdd, abi::kMul}), values);
  }

  // An earlier result of the same size with at most so many channels, or else a new input.
  int neighbour(int most_channels) {
    Ints wanted = shape(), fitting;
    for (int tensor : results_) {
      const Ints& other = builder_[tensor].shape;
      if (std::equal(other.begin(), other.end() - 1, wanted.begin()) && other[3] <= most_channels)
        fitting.push_back(tensor);
    }
    wanted[3] = std::min(most_channels, random_channels(choices_));
    return fitting.empty() || choices_.one_in(4) ? builder_.input(wanted) : choices_.from(fitting);
  }

  void residual() {
    Ints broadcast = shape();
    broadcast[choices_.between(0, 2)] = 1;
    int other = choices_.one_in(6) ? builder_.input(broadcast) : neighbour(shape()[3]);
    const int missing = shape()[3] - builder_[other].shape[3];
    if (missing > 0) other = builder_.pad(other, Ints(4), {0, 0, 0, missing});
    combine(abi::kAdd, other);
  }

  void concat() {
    Ints parts(choices_.between(2, 3));
    for (int& part : parts) part = neighbour(64);
    choices_.from(parts) = x_;
    x_ = builder_.concat(parts);
  }

  // An amount for each axis, and mostly none for the batch and the channels.
  Ints margins(const Ints& most) {
    Ints amounts;
    for (int limit : most)
      amounts.push_back(choices_.one_in(amounts.size() % 3 ? 2 : 6) ? choices_.between(0, limit) : 0);
    return amounts;
  }

  void pad() {
    const Ints before = margins({1, 3, 3, 9});
    x_ = builder_.pad(x_, before, margins({1, 3, 3, 9}));
  }

  void slice() {
    Ints size = shape(), most;
    for (int whole : size) most.push_back((whole - 1) / 2);
    const Ints begin = margins(most), cut = margins(most);
    for (size_t axis = 0; axis < 4; ++axis) size[axis] -= begin[axis] + cut[axis];
    x_ = builder_.slice(x_, begin, size, choices_.one_in(2));
  }

  Choices& choices_;
  Builder builder_;
  int size_, x_;
  Ints results_;
  std::vector<Level> levels_;
};

}  // namespace

Model random_pair(Choices& choices, int size) {
  Builder builder(choices.between(0, 255));
  const Dialect dialect =
      choices.of({Dialect::kOwn, Dialect::kOwn, Dialect::kMediaPipe, Dialect::kTensorFlow});
  const bool own = dialect == Dialect::kOwn, channels_first = own && choices.one_in(2);
  const int axes = own ? choices.of({2, 2, 1, 3}) : 2;
  Ints shape = {choices.between(1, 3)};
  for (int axis = 1; axis <= axes; ++axis)
    shape.push_back(choices.between(1, axis == axes ? size * 6 / (1 + axes) : size / axes));
  // Channels-first rows are the long ones that vectors lie along.
  if (channels_first) shape.back() *= choices.of({1, 4});
  shape.insert(channels_first ? shape.begin() + 1 : shape.end(),
               channels_first ? choices.between(1, 3) : random_channels(choices));
  const abi::ElementType type = !own || choices.one_in(3)
                                    ? abi::kFloat32
                                    : choices.of({abi::kFloat16, abi::kFloat64, abi::kInt8, abi::kUint8,
                                                  abi::kInt16, abi::kInt32, abi::kInt64});
  const int x = builder.input(shape, type);
  if (type == abi::kFloat32 || type == abi::kFloat16 || type == abi::kFloat64) {
    for (int i = choices.between(0, 8); i > 0; --i)
      choices.from(builder[x].values) = choices.of({NAN, INFINITY, -INFINITY});
  } else if (width_of(type) <= 2 && choices.one_in(2)) {
    builder[x].scale = 0.5f, builder[x].zero_point = choices.between(0, 9);
  }

  const bool alone = !own && choices.one_in(3);
  const Level level =
      own ? add_own_pool(choices, builder, x, channels_first ? "channels_first" : "channels_last")
          : add_standard_pool(choices, builder, x, dialect, !alone);
  if (alone) return builder.build();
  if (choices.one_in(2)) builder[level.pooled.indices].role = Array::Role::kOutput;
  Values& indices = builder[level.pooled.indices].values;
  Level unpooled = level;
  // Flat indices may lie in any order, outside their own windows.
  if (level.window.index != "window" && choices.one_in(3)) {
    Array shuffled = builder[level.pooled.indices];
    shuffled.role = Array::Role::kInput;
    for (int i = choices.between(1, 8); i > 0; --i) {
      const double moved = choices.from(indices);
      choices.from(shuffled.values) = moved;
    }
    unpooled.pooled.indices = builder.input(shuffled.shape);
    builder[unpooled.pooled.indices] = shuffled;
  }
  add_unpool(choices, builder, unpooled, level.pooled.values);
  return builder.build();
}

Model random_transposed_conv(Choices& choices, int size) {
  Network network(choices, size);
  network.transposed_as(Dialect::kMediaPipe);
  return network.build();
}

Model random_network(Choices& choices, int size) {
  Network network(choices, size);
  for (int steps = choices.between(0, 7); steps > 0; --steps) network.add_step();
  network.up_and_conv();
  network.conv_and_prelu();
  for (int steps = choices.between(0, 5); steps > 0; --steps) network.add_step();
  return network.build();
}

}  // namespace tflite_ops::test
