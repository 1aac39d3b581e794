// The custom ops that we answer to, and how their nodes become layers.
#pragma once

#include <optional>

#include "fusion/graph.h"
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

// What the rest of the graph says of a standard unpool's indices.
struct IndexOrigin {
  bool graph_seen = false;
  std::optional<IndexConvention> flat;  // If they come from a MaxPoolWithArgmax.
};

// The layer's tensors have the runtime's numbers. Fails with the op's name.
Layer read_custom_op(CustomOp op, const abi::Context& context, const abi::Node& node,
                     const IndexOrigin& origin = {});

std::string_view options_of(const abi::Node& node);

}  // namespace tflite_ops
