#include "base/tensor.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace tflite_ops {

const char* name_of(Type type) {
  constexpr const char* kNames[] = {"float32", "float16", "float64", "int8",
                                    "uint8",   "int16",   "int32",   "int64"};
  return kNames[static_cast<int>(type)];
}

Type type_named(const char* name) {
  for (int i = 0; name && i <= static_cast<int>(Type::kInt64); ++i) {
    if (std::string_view(name) == name_of(static_cast<Type>(i))) return static_cast<Type>(i);
  }
  fail<TypeError>("type ", quote(name ? name : ""),
                  " is not one of float16, float32, float64, int8, uint8, int16, int32 and int64");
}

int64_t count_elements(const Shape& shape, int64_t limit) {
  // An empty axis does not excuse the others: their product still enters strides.
  int64_t product = 1;
  bool empty = false;
  for (int64_t size : shape) {
    if (size < 0) fail("shape ", shape, " has a negative size");
    if (size > limit / product) fail("shape ", shape, " is too large: the limit is ", limit, " elements");
    empty |= size == 0;
    product *= greater<int64_t>(size, 1);
  }
  return empty ? 0 : product;
}

uint8_t nearest_level(const TensorSpec& spec, double value) {
  const int lowest = lowest_level(spec.type);
  const double level =
      std::clamp<double>(std::round(value / spec.scale) + spec.zero_point, lowest, lowest + UINT8_MAX);
  return static_cast<uint8_t>(static_cast<int>(level));
}

}  // namespace tflite_ops
