// A run of layers, free of any runtime's types.
#pragma once

#include <array>
#include <vector>

#include "ops/window.h"

namespace tflite_ops {

constexpr int kNoTensor = -1;

struct Tensor {
  enum class Role { kInput, kOutput, kInternal };
  TensorSpec spec;
  Role role = Role::kInternal;
  const void* constant = nullptr;  // Float32 or float16, where a layer needs the values before it runs.
};

enum class Op {
  kPool,            // x -> values, indices
  kUnpool,          // values, indices, like? -> y
  kMaxPool,         // x -> values
  kConv,            // x, weights, bias? -> y
  kDepthwise,       // the same
  kTransposedConv,  // the same
  kAdd,             // a, b -> y
  kScale,           // x, constant per channel -> y
  kShift,           // the same
  kPrelu,           // the same
  kClamp,           // x -> y
  kPad,             // x -> y
  kSlice,           // x -> y
  kConcat,          // any number, along the channels
};

// A slice of one axis. Negative bounds count from the end, and bounds past the end stop there.
struct SliceBounds {
  int64_t begin = 0, end = INT32_MAX;
  bool must_fit = false;  // Whether a bound past the end is an error instead.
};

struct Layer {
  Op op;
  const char* name;  // For errors.
  int node;          // Its number in the model.
  std::vector<int> inputs, outputs;
  WindowOptions window;  // Every op's fused activation is here too.

  bool precedes_indices = true;  // Whether the output may reach a pool with indices, in this graph or later.
  bool mediapipe_size = false;   // Whether an unpool has MediaPipe's size and padding.
  const char* advice = "";       // For an unpool's index outside its window.
  Shape declared_size;           // A transposed convolution's height and width, as the file has them.
  Shape pad_before, pad_after;
  std::array<SliceBounds, 4> slice;
};

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Layer> layers;  // In an order in which they can run.

  const TensorSpec& spec(int tensor) const { return tensors[tensor].spec; }
  const Shape& shape(int tensor) const { return tensors[tensor].spec.shape; }

  // Whether weights or a bias, if there are any, are known before the graph runs.
  bool is_fixed(int tensor) const { return tensor == kNoTensor || tensors[tensor].constant; }

  int add_tensor(TensorSpec spec) {
    tensors.push_back({std::move(spec)});
    return static_cast<int>(tensors.size()) - 1;
  }
};

}  // namespace tflite_ops
