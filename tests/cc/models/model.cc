#include "models/model.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <sstream>

#include "base/half.h"

namespace tflite_ops::test {
namespace {

// Types that no op takes count as bytes.
template <class Visit>
auto with_type(abi::ElementType type, Visit visit) {
  if (type == abi::kFloat32) return visit(float{});
  if (type == abi::kFloat16) return visit(Half{});
  if (type == abi::kFloat64) return visit(double{});
  if (type == abi::kInt8) return visit(int8_t{});
  if (type == abi::kInt16) return visit(int16_t{});
  if (type == abi::kInt32) return visit(int32_t{});
  if (type == abi::kInt64) return visit(int64_t{});
  return visit(uint8_t{});
}

std::ostream& operator<<(std::ostream& out, const Ints& values) {
  out << "[";
  for (int value : values) out << " " << value;
  return out << " ]";
}

}  // namespace

size_t count_of(const Ints& shape) {
  double count = 1;
  for (int size : shape) count *= static_cast<unsigned>(size);
  return static_cast<size_t>(std::min(count, static_cast<double>(SIZE_MAX / 16)));
}

size_t width_of(abi::ElementType type) {
  return with_type(type, [](auto zero) { return sizeof zero; });
}

void store(abi::ElementType type, void* data, size_t element, double value) {
  with_type(type, [&](auto zero) {
    using T = decltype(zero);
    T cell;
    if constexpr (std::is_same_v<T, Half>) {
      cell = to_half(static_cast<float>(value));
    } else if constexpr (std::is_integral_v<T>) {
      cell = std::abs(value) < 0x1p63 ? static_cast<T>(static_cast<int64_t>(value))
                                      : std::numeric_limits<T>::max();
    } else {
      cell = static_cast<T>(value);
    }
    std::memcpy(static_cast<T*>(data) + element, &cell, sizeof cell);
  });
}

double load(abi::ElementType type, const void* data, size_t element) {
  return with_type(type, [&](auto cell) -> double {
    std::memcpy(&cell, static_cast<const char*>(data) + element * sizeof cell, sizeof cell);
    if constexpr (std::is_same_v<decltype(cell), Half>) {
      return to_float(cell);
    } else {
      return static_cast<double>(cell);
    }
  });
}

std::string describe(const Model& model) {
  std::ostringstream out;
  for (size_t i = 0; i < model.tensors.size(); ++i) {
    constexpr const char* kRoles[] = {"input", "constant", "internal", "output"};
    const Array& tensor = model.tensors[i];
    out << "  tensor " << i << ": " << kRoles[static_cast<int>(tensor.role)] << ", type " << tensor.type
        << ", " << tensor.shape << "\n";
  }
  for (const Operator& node : model.nodes) {
    constexpr size_t kFieldsShown = 8;
    Ints options(std::min(node.options.size() / sizeof(int), kFieldsShown));
    node.options.copy(reinterpret_cast<char*>(options.data()), options.size() * sizeof(int));
    out << "  " << node.name << " " << node.inputs << " -> " << node.outputs << ", options " << options
        << "\n";
  }
  return out.str();
}

}  // namespace tflite_ops::test
