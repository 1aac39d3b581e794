// Finds the layers that one kernel can do in one pass.
#pragma once

#include "fusion/graph.h"
#include "ops/assemble.h"
#include "ops/conv.h"

namespace tflite_ops {

struct Group {
  enum class Kind { kPool, kUnpool, kConv, kAssemble };
  Kind kind = Kind::kAssemble;
  const Layer* head = nullptr;  // The layer that gives it its options and its name.
  std::vector<int> nodes;
  std::vector<int> sources;  // For a convolution or an assembly, the tensor of each channel span.
  std::vector<int> outputs;

  AssembleSpec assembly{};

  // An elementwise layer is a 1x1 depthwise convolution; with no weights, they are ones.
  ConvSpec conv;
  int weights = kNoTensor, bias = kNoTensor, residual = kNoTensor;
  std::vector<int> shifts;        // Further constants to add to the bias.
  const Layer* unpool = nullptr;  // If given, the sources are its values and indices.
};

// Groups in an order in which they can run. Needs the shapes. May add tensors, and narrows indices that
// only go from a pool to unpools to one byte.
std::vector<Group> match(Graph& graph);

// A group that copies a tensor into a new one.
Group copy_of(Graph& graph, int tensor);

// A constant's values as floats; a single value is repeated `count` times.
std::vector<float> constant_values(const Graph& graph, int tensor, int64_t count);

}  // namespace tflite_ops
