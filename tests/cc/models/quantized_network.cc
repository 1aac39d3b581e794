// The builder's loops work on real values, and each result is rounded to its tensor's steps. Every ratio of
// scales has a small odd denominator, so no value is near a tie, and the kernels must give the very levels.
#include <algorithm>
#include <cmath>
#include <map>

#include "models/random_layers.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

constexpr int kHighest = UINT8_MAX;

// Beyond these, the naive loops would be slow.
constexpr int kMostChannels = 100;
constexpr size_t kMostProducts = 400'000;

// How a tensor's real values are stored. Zero points are counted from the type's lowest level.
struct Storage {
  std::vector<float> scales;
  int zero = 0;
  int axis = 0;  // That of several scales.
  bool is_bias = false;
};

class Network {
 public:
  Network(Choices& choices, int size)
      : choices_(choices),
        random_(choices.between(0, UINT8_MAX)),
        size_(size),
        is_signed_(choices.one_in(2)),
        x_(builder_.input({choices.of({1, 1, 2}), choices.between(1, size), choices.between(1, 6 * size),
                           std::min(random_channels(choices), kMostChannels)})) {
    const Storage storage = any_storage();
    fill(x_, storage, {-storage.zero, kHighest - storage.zero});
    if (choices.one_in(2)) {
      storages_.erase(x_);
      x_ = stored(mapped("QUANTIZE", same), storage);
    }
  }

  void add_step() {
    keep_small();
    using N = Network;
    (this->*choices_.of({&N::conv, &N::conv, &N::depthwise, &N::transposed, &N::per_channel, &N::per_channel,
                         &N::residual, &N::unary, &N::pad, &N::concat, &N::resize, &N::pool_and_unpool}))();
  }

  // Our own ops make the delegate take the layers around them.
  void pool_and_unpool() {
    Window window({2, 2}, {2, 2});
    window.padding = "same";
    const int full = x_;
    Pooled pooled = builder_.pool(x_, window, Dialect::kOwn, abi::kUint8);
    x_ = stored(pooled.values, storages_[full]);
    conv_to(shape()[3], Window({1, 1}, {1, 1}));
    pooled.values = x_;
    x_ = stored(builder_.unpool(pooled, window, Dialect::kOwn, full), storages_[x_]);
  }

  Model build() {
    if (choices_.one_in(3)) builder_.arg_max(x_, choices_.of({abi::kInt32, abi::kInt64}));
    if (choices_.one_in(2)) mapped("DEQUANTIZE", same);
    Model model = builder_.build();
    for (const auto& [tensor, storage] : storages_) to_levels(model.tensors[tensor], storage);
    for (Operator& node : model.nodes) {
      if (!ops_.contains(node.outputs[0])) continue;
      node.name = ops_[node.outputs[0]];
      node.code = builtin(node.name).code;
    }
    return model;
  }

 private:
  static double same(double x) { return x; }
  static double logistic(double x) { return 1 / (1 + std::exp(-x)); }

  static double scale_at(const Storage& storage, size_t element, size_t elements) {
    const size_t count = storage.scales.size();
    return storage.scales[storage.axis == 0 ? element / (elements / count) : element % count];
  }

  Ints shape() { return builder_[x_].shape; }
  int any_zero() { return choices_.of({0, kHighest, 128, choices_.between(0, kHighest), 100, 150}); }
  Storage any_storage() { return {{choices_.of({1.0f / 15, 1.0f / 5})}, any_zero()}; }

  // Gives a tensor random counts, often the first or the last.
  int fill(int tensor, const Storage& storage, std::pair<int, int> counts) {
    const auto [least, most] = counts;
    const int extremes = choices_.of({2, 20, 20});
    Values& values = builder_[tensor].values;
    for (size_t i = 0; i < values.size(); ++i) {
      const int count = random_.one_in(extremes) ? random_.of({least, most}) : random_.between(least, most);
      values[i] = count * scale_at(storage, i, values.size());
    }
    storages_[tensor] = storage;
    return tensor;
  }

  int constant(const Ints& shape, const Storage& storage, std::pair<int, int> counts) {
    return fill(builder_.constant(shape, 0), storage, counts);
  }

  // Rounds a result.
  int stored(int tensor, Storage storage) {
    const double scale = storage.scales[0];
    for (double& value : builder_[tensor].values)
      value = scale * std::clamp<double>(std::round(value / scale), -storage.zero, kHighest - storage.zero);
    builder_[tensor].tolerance = 0;
    storages_[tensor] = std::move(storage);
    return tensor;
  }

  void to_levels(Array& array, const Storage& storage) const {
    array.type = storage.is_bias ? abi::kInt32 : is_signed_ ? abi::kInt8 : abi::kUint8;
    array.zero_point = storage.zero + (array.type == abi::kInt8 ? INT8_MIN : 0);
    for (size_t i = 0; i < array.values.size(); ++i)
      array.values[i] =
          std::round(array.values[i] / scale_at(storage, i, array.values.size())) + array.zero_point;
    array.scale = storage.scales.size() == 1 ? storage.scales[0] : 0;
    array.channel_scales = storage.scales;
    array.channel_axis = storage.axis;
  }

  // An op of one input, whatever its types.
  int mapped(const char* op, double (*function)(double)) {
    const int result = builder_.activate(x_, kRelu);
    std::ranges::transform(builder_[x_].values, builder_[result].values.begin(), function);
    builder_[result].tolerance = 1e-5;
    ops_[result] = op;
    return result;
  }

  void keep_small() {
    const Ints small = {shape()[0], std::min(shape()[1], size_), std::min(shape()[2], 6 * size_),
                        std::min(shape()[3], kMostChannels)};
    if (small != shape()) x_ = stored(builder_.slice(x_, Ints(4), small, false), storages_[x_]);
  }

  // Has `add(weights, bias)` add a convolution whose sums are divided by odd numbers, or multiplied by 3.
  template <class Add>
  void convolve(const Ints& filter, int axis, Add add) {
    const Storage output = any_storage();
    const float input_scale = storages_[x_].scales[0];
    const auto typical = static_cast<int>(50 * std::sqrt(count_of(filter) / filter[axis]));
    Storage weights = {.zero = is_signed_ ? 128 : any_zero(), .axis = axis};
    Storage bias = {.is_bias = true};
    const int scales = is_signed_ && !choices_.one_in(4) ? filter[axis] : 1;
    for (int i = 0; i < scales; ++i) {
      const double multiplier =
          random_.one_in(50) ? 3 : 1.0 / (2 * random_.between(1, std::min(typical, 800)) + 1);
      weights.scales.push_back(static_cast<float>(multiplier * output.scales[0] / input_scale));
      bias.scales.push_back(weights.scales.back() * input_scale);
    }
    const int filters = constant(filter, weights, {-weights.zero, kHighest - weights.zero});
    x_ = stored(add(filters, constant({filter[axis]}, bias, {-50 * typical, 50 * typical})), output);
  }

  Window conv_window(bool dilates) {
    Window window = random_window(choices_, {shape()[1], shape()[2]}, choices_.one_in(4), dilates);
    window.activation = random_activation(choices_);
    return window;
  }

  Ints filter_for(int channels, const Window& window) {
    return {channels, window.kernel[0], window.kernel[1], shape()[3]};
  }

  int affordable_channels(const Window& window) {
    const size_t products = builder_[x_].values.size() * count_of(window.kernel);
    return std::clamp(static_cast<int>(kMostProducts / products), 1, random_channels(choices_));
  }

  void conv_to(int channels, const Window& window) {
    convolve(filter_for(channels, window), 0,
             [&](int weights, int bias) { return builder_.conv(x_, weights, bias, window); });
  }

  void conv() {
    const Window window = conv_window(true);
    conv_to(affordable_channels(window), window);
  }

  void depthwise() {
    const Window window = conv_window(true);
    convolve(filter_for(1, window), 3,
             [&](int weights, int bias) { return builder_.depthwise(x_, weights, bias, window); });
  }

  void transposed() {
    const Window window = conv_window(false);
    const Ints size = {window.unpooled_size(0, shape()[1]), window.unpooled_size(1, shape()[2])};
    convolve(filter_for(affordable_channels(window), window), 0, [&](int weights, int bias) {
      return builder_.transposed_conv(x_, weights, bias, window, size, Dialect::kBuiltin);
    });
  }

  void binary(abi::Builtin code, int other) {
    const Activation activation = code == abi::kPrelu ? kNone : random_activation(choices_);
    x_ = stored(builder_.binary(code, x_, other, activation), any_storage());
  }

  void per_channel() {
    const abi::Builtin code = choices_.of({abi::kPrelu, abi::kPrelu, abi::kMul, abi::kAdd});
    const int most = code == abi::kAdd ? 100 : 4;
    binary(code, constant({choices_.of({shape()[3], shape()[3], 1})}, {{1.0f / 5}, 128}, {-most, most}));
  }

  void residual() {
    const int other = x_;
    if (!choices_.one_in(4)) conv_to(shape()[3], Window({1, 1}, {1, 1}));
    binary(choices_.one_in(5) ? abi::kMul : abi::kAdd, other);
  }

  void unary() {
    const int choice = choices_.between(0, 2);
    const int result = choice == 0
                           ? builder_.activate(x_, choices_.of({kRelu, kRelu6, kReluN1To1}))
                           : mapped(choice == 1 ? "QUANTIZE" : "LOGISTIC", choice == 1 ? same : logistic);
    x_ = stored(result, any_storage());
  }

  void pad() {
    const auto amounts = [&] {
      return Ints{0, choices_.between(0, 2), choices_.between(0, 2), choices_.of({0, 0, 5})};
    };
    const Ints before = amounts();
    x_ = stored(builder_.pad(x_, before, amounts()), storages_[x_]);
  }

  void resize() {
    const Ints size = {choices_.between(1, size_), choices_.between(1, 4 * size_)};
    x_ = stored(builder_.resize(x_, size, true, Alignment::kOrigins), storages_[x_]);
  }

  void concat() {
    const int first = x_;
    conv_to(random_channels(choices_), Window({1, 1}, {1, 1}));
    x_ = stored(mapped("QUANTIZE", same), storages_[first]);
    x_ = stored(builder_.concat({first, x_}), storages_[first]);
  }

  Choices& choices_;
  Choices random_;  // For the values, which would use up a fuzzer's input.
  Builder builder_;
  int size_;
  bool is_signed_;
  int x_;
  std::map<int, Storage> storages_;
  std::map<int, const char*> ops_;  // By the results of `mapped`.
};

}  // namespace

Model random_quantized_network(Choices& choices, int size) {
  Network network(choices, size);
  for (int steps = choices.between(0, 3); steps > 0; --steps) network.add_step();
  network.pool_and_unpool();
  for (int steps = choices.between(1, 5); steps > 0; --steps) network.add_step();
  return network.build();
}

}  // namespace tflite_ops::test
