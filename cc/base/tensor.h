// What is known of a tensor before it has data.
#pragma once

#include <vector>

#include "base/type.h"

namespace tflite_ops {

using Shape = std::vector<int64_t>;

// No product of a tensor's sizes may pass this, which keeps all offset arithmetic far from overflow.
constexpr int64_t kMaxElements = sizeof(void*) == 8 ? int64_t{1} << 40 : int64_t{1} << 27;

struct TensorSpec {
  Type type = Type::kFloat32;
  Shape shape;
  float scale = 0;  // Zero unless the tensor is quantized.
  int32_t zero_point = 0;

  // In 8 bits, which is all that layers other than pools and unpools take.
  bool is_quantized() const { return scale > 0 && size_of(type) == 1; }
  Quantization quantization() const { return {scale, zero_point}; }

  bool operator==(const TensorSpec& other) const {
    return type == other.type && shape == other.shape && scale == other.scale &&
           zero_point == other.zero_point;
  }
};

const char* name_of(Type type);

// Fails unless `name` is one that `name_of` gives.
Type type_named(const char* name);

// The number of elements. Fails on a negative size, and past `limit`.
int64_t count_elements(const Shape& shape, int64_t limit = kMaxElements);

// The byte that stands for the nearest value which a quantized tensor can hold.
uint8_t nearest_level(const TensorSpec& spec, double value);

inline int64_t count_bytes(const TensorSpec& spec) { return count_elements(spec.shape) * size_of(spec.type); }

}  // namespace tflite_ops
