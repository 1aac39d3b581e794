#include "fusion/tensors.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"

namespace tflite_ops {

int Tensors::add(Tensor tensor) {
  tensors_.push_back(std::move(tensor));
  return count() - 1;
}

const Shape& Tensors::image_shape(int tensor, const char* what) const {
  const TensorSpec& image = spec(tensor);
  if (image.type != Type::kFloat32 && !image.is_quantized())
    fail(what, " is ", name_of(image.type), ", but must be float32");
  if (image.shape.size() != kImageRank) fail(what, " has shape ", image.shape, ", but must have rank 4");
  return image.shape;
}

const Shape& Tensors::image_shape_for(int image, int per_channel) const {
  const Shape& input = image_shape(image);
  const int64_t values = count_elements(shape(per_channel));
  if (values != 1 && values != input[kChannels])
    fail("the input has ", input[kChannels], " channels, but the constant has ", values);
  return input;
}

std::vector<float> Tensors::values(int constant, int64_t count) const {
  const Tensor& tensor = tensors_[constant];
  std::vector<float> floats(count_elements(tensor.spec.shape));
  // A model's buffers need not be aligned.
  if (tensor.spec.type == Type::kFloat32) {
    std::memcpy(floats.data(), tensor.constant, floats.size() * sizeof(float));
  } else if (tensor.spec.is_quantized()) {
    const std::vector<int16_t> steps = counts(constant);
    for (size_t i = 0; i < steps.size(); ++i) floats[i] = steps[i] * tensor.spec.scale;
  } else {
    std::vector<Half> halves(floats.size());
    std::memcpy(halves.data(), tensor.constant, halves.size() * sizeof(Half));
    std::transform(halves.begin(), halves.end(), floats.begin(), to_float);
  }
  if (floats.size() == 1) floats.resize(count, floats[0]);
  return floats;
}

float Tensors::largest_value(int constant) const {
  float largest = 0;
  for (float value : values(constant, 1)) largest = std::max(largest, std::abs(value));
  return largest;
}

std::vector<int16_t> Tensors::counts(int constant) const {
  const Tensor& tensor = tensors_[constant];
  const auto* levels = static_cast<const uint8_t*>(tensor.constant);
  std::vector<int16_t> result(count_elements(tensor.spec.shape));
  for (size_t i = 0; i < result.size(); ++i) {
    const int level = tensor.spec.type == Type::kInt8 ? static_cast<int8_t>(levels[i]) : levels[i];
    result[i] = static_cast<int16_t>(level - tensor.spec.zero_point);
  }
  return result;
}

}  // namespace tflite_ops
