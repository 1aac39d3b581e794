// Element types, and the step from a type known at run time to one known at compile time.
#pragma once

#include "base/half.h"

namespace tflite_ops {

enum class Type { kFloat32, kFloat16, kFloat64, kInt8, kUint8, kInt16, kInt32, kInt64 };

// A stored level stands for `scale * (level - zero_point)`.
struct Quantization {
  float scale = 1;
  int32_t zero_point = 0;

  // Written out, as the CUDA kernels read this header as C++17.
  bool operator==(const Quantization& other) const {
    return scale == other.scale && zero_point == other.zero_point;
  }
};

// Of int8 or uint8.
static constexpr int lowest_level(Type type) { return type == Type::kInt8 ? INT8_MIN : 0; }

// Calls `visit` with a zero of the C++ type that `type` stands for.
template <class Visit>
static constexpr auto with_value_type(Type type, Visit visit) {
  switch (type) {
    case Type::kFloat32:
      return visit(float{});
    case Type::kFloat16:
      return visit(Half{});
    case Type::kFloat64:
      return visit(double{});
    case Type::kInt8:
      return visit(int8_t{});
    case Type::kUint8:
      return visit(uint8_t{});
    case Type::kInt16:
      return visit(int16_t{});
    case Type::kInt32:
      return visit(int32_t{});
    default:
      return visit(int64_t{});
  }
}

template <class Visit>
static constexpr auto with_index_type(Type type, Visit visit) {
  switch (type) {
    case Type::kFloat32:
      return visit(float{});
    case Type::kUint8:
      return visit(uint8_t{});
    case Type::kInt32:
      return visit(int32_t{});
    default:
      return visit(int64_t{});
  }
}

static constexpr int size_of(Type type) {
  return with_value_type(type, [](auto zero) { return static_cast<int>(sizeof zero); });
}

// For code that only moves values: calls `visit` with an integer as wide as `type`.
template <class Visit>
static constexpr auto with_storage_type(Type type, Visit visit) {
  switch (size_of(type)) {
    case 1:
      return visit(int8_t{});
    case 2:
      return visit(int16_t{});
    case 4:
      return visit(int32_t{});
    default:
      return visit(int64_t{});
  }
}

}  // namespace tflite_ops
