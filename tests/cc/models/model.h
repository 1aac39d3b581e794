// A model as a file would hold it, along with the values that each tensor must have after a run.
#pragma once

#include <string>
#include <vector>

#include "tflite/abi.h"

namespace tflite_ops::test {

using Ints = std::vector<int>;
using Values = std::vector<double>;

// Tensors go by their numbers. This one stands for an input that is left out.
constexpr int kNoTensor = -1;

struct Array {
  enum class Role { kInput, kConstant, kInternal, kOutput };
  Role role = Role::kInternal;
  abi::ElementType type = abi::kFloat32;
  Ints shape = {};
  Values values = {};
  float scale = 0;  // Zero unless the tensor is quantized.
  int zero_point = 0;
  double tolerance = 0;
  std::vector<float> channel_scales = {};  // In place of `scale`, along `channel_axis`.
  int channel_axis = 0;
};

struct Operator {
  abi::Builtin code;
  const char* name;  // A custom op's name in the file.
  Ints inputs;
  Ints outputs;
  std::string options;
};

struct Model {
  std::vector<Array> tensors;
  std::vector<Operator> nodes;
};

// Saturates, and takes negative sizes for huge ones.
size_t count_of(const Ints& shape);
size_t width_of(abi::ElementType type);

// `store` takes any value for any type.
void store(abi::ElementType type, void* data, size_t element, double value);
double load(abi::ElementType type, const void* data, size_t element);

std::string describe(const Model& model);

}  // namespace tflite_ops::test
