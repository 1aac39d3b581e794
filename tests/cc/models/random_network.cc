#include <algorithm>
#include <numeric>

#include "models/random_layers.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

// Beyond these, sums would no longer fit the digits of a float32.
constexpr double kMostTolerance = 0.1;
constexpr double kMostMagnitude = 2000;

// Beyond these, the naive loops would be slow.
constexpr int kMostImages = 4;
constexpr int kMostChannels = 160;
constexpr size_t kMostProductsPerPixel = 8000;

// Grows a network at its end, `x_`, by one random layer at a time.
class Network {
 public:
  Network(Choices& choices, int size)
      : choices_(choices), builder_(choices.between(0, UINT8_MAX)), size_(size) {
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
    const auto add_layer = choices_.of(
        {&N::conv,     &N::conv,         &N::wide_conv, &N::depthwise,      &N::transposed,   &N::down,
         &N::up,       &N::up_and_conv,  &N::prelu,     &N::prelu,          &N::per_channel,  &N::residual,
         &N::residual, &N::activate,     &N::pad,       &N::slice,          &N::concat,       &N::max_pool,
         &N::negate,   &N::grouped_conv, &N::curve,     &N::curve,          &N::average_pool, &N::resize,
         &N::resize,   &N::excite,       &N::scores,    &N::depth_to_space, &N::decoder});
    (this->*add_layer)();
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
    window.padding = "same";
    window.activation = random_activation(choices_);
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
  int bias(int channels) { return choices_.one_in(4) ? kNoTensor : constant({channels}, 5); }

  int constant(const Ints& shape, int most) {
    return builder_.constant(shape, most, choices_.one_in(6) ? abi::kFloat16 : abi::kFloat32);
  }

  void keep_exact() {
    if (builder_[x_].tolerance > kMostTolerance) negate();
    if (largest_magnitude(builder_[x_]) > kMostMagnitude) x_ = builder_.activate(x_, kRelu6);
  }

  void keep_small() {
    keep_exact();
    const Ints small = {std::min(shape()[0], kMostImages), std::min(shape()[1], 2 * size_),
                        std::min(shape()[2], 2 * size_), std::min(shape()[3], kMostChannels)};
    if (small != shape()) x_ = builder_.slice(x_, Ints(4), small, false);
  }

  int affordable(int channels, const Window& window) {
    const size_t products = builder_[x_].values.size() * count_of(window.kernel);
    return std::clamp(static_cast<int>(size_ * size_ * kMostProductsPerPixel / products), 1, channels);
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
    window.kernel = {choices_.of({3, 5, 7}), choices_.of({3, 5, 2})};
    window.stride[0] = 1;
    window.padding = "same";
    conv_to(choices_.between(16, 40), window);
  }

  void depthwise() {
    const Window window = conv_window();
    const int channels = shape()[3] * choices_.of({1, 1, 1, 2, 3});
    const int weights = constant({1, window.kernel[0], window.kernel[1], channels}, 2);
    x_ = builder_.depthwise(x_, weights, bias(channels), window);
  }

  void grouped_conv() {
    const Window window = conv_window();
    const int groups = std::gcd(shape()[3], choices_.of({2, 4, 6, 8, 15}));
    const int channels = groups * affordable(choices_.between(1, 20), window);
    const int weights = constant({channels, window.kernel[0], window.kernel[1], shape()[3] / groups}, 1);
    x_ = builder_.conv(x_, weights, bias(channels), window);
  }

  void curve() {
    x_ = choices_.one_in(3)   ? builder_.leaky_relu(x_, choices_.between(-kLargestFactor, kLargestFactor))
         : choices_.one_in(2) ? builder_.logistic(x_)
                              : builder_.hard_swish(x_);
  }

  void average_pool() {
    x_ = builder_.average_pool(x_, random_window(choices_, sizes(), choices_.one_in(2), false));
  }

  // Often back to the size of an earlier result, which a later layer may then join.
  void resize() {
    const Ints like = builder_[choices_.from(results_)].shape;
    const Ints size = choices_.one_in(2) ? Ints{like[1], like[2]} : Ints{side(), side()};
    const bool nearest = choices_.one_in(2);
    x_ = builder_.resize(x_, size, nearest,
                         choices_.of({Alignment::kOrigins, Alignment::kCorners, Alignment::kCentres}));
  }

  // A convolution of a doubled image, and often of a skip connection beside it.
  void decoder() {
    conv_to(choices_.between(16, 70), Window({1, 1}, {1, 1}));
    activate();
    const Ints size = {2 * shape()[1], 2 * shape()[2]};
    x_ = builder_.resize(x_, size, !choices_.one_in(4),
                         choices_.of({Alignment::kOrigins, Alignment::kCentres}));
    if (choices_.one_in(2)) concat();
    keep_exact();
    const int kernel = choices_.of({3, 3, 1});
    Window window({kernel, kernel}, {1, 1});
    window.padding = "same";
    window.activation = random_activation(choices_);
    conv_to(affordable(choices_.between(8, 40), window), window);
  }

  void depth_to_space() {
    const int block = choices_.of({2, 3, 1});
    if (shape()[3] % (block * block) != 0)
      conv_to(block * block * choices_.between(1, 8), Window({1, 1}, {1, 1}));
    x_ = builder_.depth_to_space(x_, block);
  }

  // Squeeze and excite, on one pixel or on vectors.
  void excite() {
    const Ints pixel = {shape()[0], 1, 1, shape()[3]};
    const int image = x_;
    const bool on_vectors = choices_.one_in(2);
    if (choices_.one_in(3)) residual();
    x_ = builder_.mean(x_, !on_vectors || choices_.one_in(2));
    for (int channels : {random_channels(choices_), pixel[3]}) {
      if (on_vectors) {
        const int weights = constant({channels, shape().back()}, 1);
        const int shifts = bias(channels);
        x_ = builder_.fully_connected(x_, weights, shifts, random_activation(choices_));
      } else {
        conv_to(channels, Window({1, 1}, {1, 1}));
      }
    }
    curve();
    if (on_vectors) x_ = builder_.reshape(x_, pixel);
    keep_exact();
    combine(abi::kMul, image);
  }

  // The labels become an output.
  void scores() {
    if (choices_.one_in(2)) {
      x_ = builder_.softmax(x_, choices_.of({1.0f, 0.25f}));
      return;
    }
    // Rounding would decide the ties.
    if (builder_[x_].tolerance > 0) negate();
    builder_.arg_max(x_, choices_.of({abi::kInt32, abi::kInt64}));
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
    const int values = constant({choices_.of({shape()[3], 1})}, kLargestFactor);
    combine(choices_.of({abi::kAdd, abi::kMul}), values);
  }

  // An earlier result of the same size with at most so many channels, or else a new input.
  int neighbour(int most_channels) {
    Ints wanted = shape();
    Ints fitting;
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
    combine(choices_.of({abi::kAdd, abi::kAdd, abi::kMul}), other);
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
    for (size_t axis = 0; axis < most.size(); ++axis) {
      const bool is_spatial = axis == 1 || axis == 2;
      amounts.push_back(choices_.one_in(is_spatial ? 2 : 6) ? choices_.between(0, most[axis]) : 0);
    }
    return amounts;
  }

  void pad() {
    const Ints most = {1, 3, 3, 9};
    const Ints before = margins(most);
    const Ints after = margins(most);
    x_ = builder_.pad(x_, before, after,
                      choices_.one_in(3) ? builder_.constant({1}, kLargestFactor) : kNoTensor);
  }

  void slice() {
    Ints size = shape();
    Ints most;
    for (int whole : size) most.push_back((whole - 1) / 2);
    const Ints begin = margins(most);
    const Ints cut = margins(most);
    for (size_t axis = 0; axis < 4; ++axis) size[axis] -= begin[axis] + cut[axis];
    x_ = builder_.slice(x_, begin, size, choices_.one_in(2));
  }

  Choices& choices_;
  Builder builder_;
  int size_;
  int x_;
  Ints results_;
  std::vector<Level> levels_;
};

}  // namespace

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
