// The custom ops that we answer to.
#pragma once

#include <optional>
#include <string_view>

#include "tflite/abi.h"

namespace tflite_ops {

enum class CustomOp {
  kStandardPool,
  kStandardUnpool,
  kTransposedConv,
  kTensorFlowPool,
  kOwnPool,
  kOwnUnpool
};

// XNNPACK takes a node by the name in its registration, even if that has a kernel. So ours are registered
// under these names, and the files' own names are what follows the prefix.
inline constexpr char kNamePrefix[] = "tflite_ops.";
inline constexpr const char* kRegisteredNames[] = {
    "tflite_ops.MaxPoolingWithArgmax2D",     "tflite_ops.MaxUnpooling2D",
    "tflite_ops.Convolution2DTransposeBias", "tflite_ops.MaxPoolWithArgmax",
    "tflite_ops.TfliteOpsMaxPool",           "tflite_ops.TfliteOpsMaxUnpool"};

inline const char* name_of(CustomOp op) {
  return kRegisteredNames[static_cast<int>(op)] + sizeof kNamePrefix - 1;
}

// Takes either name.
std::optional<CustomOp> custom_op_named(const char* name);

std::string_view options_of(const abi::Node& node);

}  // namespace tflite_ops
