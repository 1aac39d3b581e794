#include "tflite/custom_ops.h"

#include <cstring>
#include <iterator>

namespace tflite_ops {

std::optional<CustomOp> custom_op_named(const char* name) {
  for (size_t i = 0; name && i < std::size(kRegisteredNames); ++i) {
    const auto op = static_cast<CustomOp>(i);
    if (std::strcmp(name, name_of(op)) == 0 || std::strcmp(name, kRegisteredNames[i]) == 0) return op;
  }
  return std::nullopt;
}

std::string_view options_of(const abi::Node& node) {
  if (!node.custom_options || node.custom_options_size <= 0) return {};
  return {static_cast<const char*>(node.custom_options), static_cast<size_t>(node.custom_options_size)};
}

}  // namespace tflite_ops
