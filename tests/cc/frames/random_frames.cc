#include "frames/random_frames.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

namespace tflite_ops::test {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

// One channel, as real numbers.
struct Plane {
  int64_t height;
  int64_t width;
  std::vector<double> values;
};

// Scales the rows with a triangle that widens as they shrink, and returns them as columns.
Plane scaled_and_turned(const Plane& plane, int64_t size) {
  Plane result = {size, plane.height, std::vector<double>(size * plane.height)};
  const double ratio = static_cast<double>(plane.width) / size;
  const double radius = std::max(ratio, 1.0);
  for (int64_t cell = 0; cell < size; ++cell) {
    std::vector<std::pair<int64_t, double>> taps;
    double total = 0;
    for (int64_t x = 0; x < plane.width; ++x) {
      const double weight = 1 - std::abs(x + 0.5 - (cell + 0.5) * ratio) / radius;
      if (weight > 0) total += taps.emplace_back(x, weight).second;
    }
    for (int64_t y = 0; y < plane.height; ++y) {
      for (const auto& [x, weight] : taps) {
        result.values[cell * plane.height + y] += plane.values[y * plane.width + x] * weight / total;
      }
    }
  }
  return result;
}

Plane scaled(const Plane& plane, int64_t height, int64_t width) {
  return scaled_and_turned(scaled_and_turned(plane, width), height);
}

int side(Choices& choices, int largest) { return choices.between(1, choices.of({2, 20, largest})); }

// A fuzzer's input is too short for the elements, so it only gives their seed.
std::vector<uint8_t> random_bytes(Choices& choices, int64_t count) {
  std::minstd_rand random(choices.between(1, 255));
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random() >> 8);
  return bytes;
}

// Its axes lie in any order in memory, with gaps, and each may run backwards.
class RandomFrame {
 public:
  RandomFrame(Choices& choices, int largest_side, int channels) {
    const int64_t sizes[] = {side(choices, largest_side), side(choices, largest_side), channels};
    int order[] = {0, 1, 2};
    for (int n = choices.one_in(2) ? choices.between(0, 5) : 0; n > 0; --n)
      std::next_permutation(order, order + 3);
    int64_t strides[3];
    int64_t extent = 1;
    int64_t first = 0;
    for (int n = 2; n >= 0; --n) {
      const int axis = order[n];
      const int64_t step = extent + (choices.one_in(4) ? choices.between(1, 5) : 0);
      const bool is_reversed = choices.one_in(4);
      strides[axis] = is_reversed ? -step : step;
      first += is_reversed ? step * (sizes[axis] - 1) : 0;
      extent += step * (sizes[axis] - 1);
    }
    bytes_ = random_bytes(choices, extent);
    frame.data = bytes_.data() + first;
    frame.height = sizes[0];
    frame.width = sizes[1];
    frame.channels = channels;
    frame.row_stride = strides[0];
    frame.pixel_stride = strides[1];
    frame.channel_stride = strides[2];
    frame.is_bgr = choices.one_in(2);
  }

  Plane mixed(double red, double green, double blue) const {
    Plane plane = {frame.height, frame.width, {}};
    const int64_t step = frame.channels == 1 ? 0 : frame.channel_stride;
    if (frame.is_bgr) std::swap(red, blue);
    for (int64_t y = 0; y < frame.height; ++y) {
      for (int64_t x = 0; x < frame.width; ++x) {
        const uint8_t* pixel =
            static_cast<const uint8_t*>(frame.data) + y * frame.row_stride + x * frame.pixel_stride;
        plane.values.push_back(std::round(red * pixel[0] + green * pixel[step] + blue * pixel[2 * step]));
      }
    }
    return plane;
  }

  TfliteOpsFrame frame = {};

 private:
  std::vector<uint8_t> bytes_;
};

class RandomTensor {
 public:
  RandomTensor(Choices& choices, int largest_side, int channels, const char* type) {
    tensor.type = type;
    tensor.height = side(choices, largest_side);
    tensor.width = side(choices, largest_side);
    tensor.channels = channels;
    tensor.channels_first = choices.one_in(2);
    with_element([&](auto element) {
      const std::vector<uint8_t> levels = random_bytes(choices, tensor.height * tensor.width * channels);
      bytes_.resize(levels.size() * sizeof element);
      for (size_t n = 0; n < levels.size(); ++n) {
        element = static_cast<decltype(element)>(levels[n]);
        std::memcpy(&bytes_[n * sizeof element], &element, sizeof element);
      }
    });
    tensor.data = bytes_.data();
  }

  Plane plane(int channel) const {
    const int64_t pixels = tensor.height * tensor.width;
    Plane plane = {tensor.height, tensor.width, {}};
    with_element([&](auto element) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        const int64_t n =
            tensor.channels_first ? channel * pixels + pixel : pixel * tensor.channels + channel;
        std::memcpy(&element, &bytes_[n * sizeof element], sizeof element);
        plane.values.push_back(static_cast<double>(element));
      }
    });
    return plane;
  }

  // Spoils what the library must check, and nothing that it has to take on trust.
  void damage(Choices& choices) {
    const double extent = choices.of({-1.0, 1e-300, 0.5, 1.0, 1.5, 1e9, double{kNaN}});
    switch (choices.between(0, 6)) {
      case 0:
        tensor.picture_height = extent;
        break;
      case 1:
        tensor.picture_width = extent;
        break;
      case 2:
        tensor.scale = choices.of({-1.f, 1e-40f, 1e-30f, 1e30f, kInfinity, kNaN});
        break;
      case 3:
        tensor.zero_point = choices.of({INT32_MIN, -1, INT32_MAX});
        break;
      case 4:
        tensor.width = choices.of<int64_t>({INT64_MIN, 0, 1, 1 << 21, INT64_MAX});
        break;
      case 5:
        tensor.type = choices.of<const char*>({nullptr, "", "uint8", "int8", "complex64"});
        break;
      default:
        std::copy_n(random_bytes(choices, bytes_.size()).begin(), bytes_.size(), bytes_.begin());
    }
  }

  TfliteOpsTensor tensor = {};

 private:
  template <class Visit>
  void with_element(Visit visit) const {
    const std::string type = tensor.type;
    if (type == "uint8") return visit(uint8_t{});
    if (type == "int8") return visit(int8_t{});
    if (type == "int16") return visit(int16_t{});
    if (type == "int32") return visit(int32_t{});
    if (type == "int64") return visit(int64_t{});
    if (type == "float64") return visit(double{});
    visit(float{});
  }

  std::vector<uint8_t> bytes_;
};

std::string verdict_on_damage(TfliteOpsStatus status) {
  return status == TFLITE_OPS_OK || *tflite_ops_last_error() ? "" : "it failed without a message";
}

std::string difference(const char* what, size_t pixel, double got, double expected) {
  return std::string(what) + " of pixel " + std::to_string(pixel) + " is " + std::to_string(got) + ", not " +
         std::to_string(expected);
}

}  // namespace

Scaler make_scaler(int threads) {
  TfliteOpsScaler* scaler = nullptr;
  tflite_ops_scaler_create(threads, &scaler);
  return {scaler, tflite_ops_scaler_destroy};
}

std::string try_input(TfliteOpsScaler* scaler, Choices& choices, int largest_side, int faults) {
  RandomFrame frame(choices, largest_side, choices.of({1, 3, 3, 4}));
  const RandomFrame guide(choices, largest_side, 1);
  const int channels = choices.of({1, 3, 4});
  const bool is_guided = channels == 4 && choices.one_in(2);
  RandomTensor input(choices, largest_side, channels, choices.of({"float32", "uint8", "int16", "int32"}));
  TfliteOpsNormalization normalization = {{0, 0, 0}, {1, 1, 1}, choices.one_in(2)};
  for (int n = 0; n < faults; ++n) {
    const float number = choices.of({0.f, -1e-37f, 1e38f, kInfinity, kNaN});
    if (choices.one_in(4)) {
      choices.from(choices.one_in(2) ? normalization.mean : normalization.std) = number;
    } else if (choices.one_in(4)) {
      frame.frame.row_stride = choices.of<int64_t>({INT64_MIN, INT64_MAX});
    } else {
      input.damage(choices);
    }
  }
  const TfliteOpsStatus status = tflite_ops_write_input(
      scaler, &frame.frame, is_guided ? &guide.frame : nullptr, &normalization, &input.tensor);
  if (faults) return verdict_on_damage(status);
  if (status != TFLITE_OPS_OK) return tflite_ops_last_error();

  const double levels_per_unit = std::strcmp(input.tensor.type, "float32") ? 1 : 255;
  for (int channel = 0; channel < channels; ++channel) {
    const int colour = normalization.to_bgr ? 2 - channel : channel;
    const Plane source = channels == 1  ? frame.mixed(0.299, 0.587, 0.114)
                         : channel == 3 ? guide.mixed(is_guided, 0, 0)
                                        : frame.mixed(colour == 0, colour == 1, colour == 2);
    const Plane expected = scaled(source, input.tensor.height, input.tensor.width);
    const Plane got = input.plane(channel);
    // Each of the two passes rounds by half a level, and grey may round the other way at a half.
    const double tolerance = channels == 1 && frame.frame.channels > 1 ? 2.001 : 1.001;
    for (size_t n = 0; n < got.values.size(); ++n) {
      const double level = got.values[n] * levels_per_unit;
      if (!(std::abs(level - expected.values[n]) <= tolerance))
        return difference("a level", n, level, expected.values[n]);
    }
  }
  return "";
}

std::string try_output(TfliteOpsScaler* scaler, Choices& choices, int largest_side, int faults) {
  const int channels = choices.of({1, 1, 2, 3, 7});
  const bool holds_labels = channels == 1 && choices.one_in(2);
  const char* type = holds_labels ? choices.of({"uint8", "int16", "int32", "int64", "float32"})
                                  : choices.of({"uint8", "int8", "float32", "float64"});
  RandomTensor output(choices, largest_side, channels, type);
  output.tensor.scale = holds_labels ? 0 : 1.f / 32;
  output.tensor.zero_point = holds_labels ? 0 : choices.between(0, 128);
  TfliteOpsReading reading = {holds_labels ? "labels" : "logits", 0, 0};
  TfliteOpsMask mask = {side(choices, largest_side), side(choices, largest_side), nullptr, nullptr};
  std::vector<uint8_t> labels(mask.height * mask.width);
  std::vector<uint8_t> alpha(labels.size());
  mask.labels = labels.data();
  mask.alpha = alpha.data();
  for (int n = 0; n < faults; ++n) {
    if (choices.one_in(4)) {
      reading.meaning = choices.of<const char*>({nullptr, "labels", "probabilities"});
      reading.threshold = choices.of({0.5f, -kInfinity, kNaN});
      reading.classes = choices.of({INT32_MIN, 0, 1, 200, INT32_MAX});
    } else {
      output.damage(choices);
    }
  }
  const TfliteOpsStatus status = tflite_ops_read_output(scaler, &output.tensor, &reading, &mask);
  if (faults) return verdict_on_damage(status);
  if (status != TFLITE_OPS_OK) return tflite_ops_last_error();

  if (holds_labels) {
    const Plane source = output.plane(0);
    for (size_t n = 0; n < labels.size(); ++n) {
      // A centre on the border between two cells may go to either.
      bool is_near = false;
      for (const double dy : {-1e-6, 1e-6}) {
        for (const double dx : {-1e-6, 1e-6}) {
          const auto y = static_cast<int64_t>((n / mask.width + 0.5) * source.height / mask.height + dy);
          const auto x = static_cast<int64_t>((n % mask.width + 0.5) * source.width / mask.width + dx);
          is_near |= labels[n] == source.values[y * source.width + x];
        }
      }
      if (!is_near) return "pixel " + std::to_string(n) + " lacks its nearest label";
      if (alpha[n] != (labels[n] ? 255 : 0)) return difference("alpha", n, alpha[n], labels[n] ? 255 : 0);
    }
    return "";
  }

  std::vector<Plane> planes;
  for (int channel = 0; channel < channels; ++channel)
    planes.push_back(scaled(output.plane(channel), mask.height, mask.width));
  for (size_t n = 0; n < labels.size(); ++n) {
    // A lone logit stands against a background of zero.
    std::vector<double> logits(channels == 1, 0.0);
    for (const Plane& plane : planes)
      logits.push_back((plane.values[n] - output.tensor.zero_point) * output.tensor.scale);
    const auto best = std::max_element(logits.begin(), logits.end());
    if (labels[n] >= logits.size() || logits[labels[n]] < *best - 1e-4) {
      return difference("the label", n, labels[n], static_cast<double>(best - logits.begin()));
    }
    double total = 0;
    for (const double logit : logits) total += std::exp(logit - logits[0]);
    const double expected = 255 * (1 - 1 / total);
    if (std::abs(alpha[n] - expected) > 0.6) return difference("alpha", n, alpha[n], expected);
  }
  return "";
}

}  // namespace tflite_ops::test
