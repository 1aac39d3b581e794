// A model as a file would hold it, along with the values that each tensor must have after a run.
#pragma once

#include <string>
#include <vector>

#include "tflite/abi.h"

namespace tflite_ops::test {

using Ints = std::vector<int>;
using Values = std::vector<double>;

struct Array {
  enum class Role { kInput, kConstant, kInternal, kOutput };
  Role role;
  abi::ElementType type;
  Ints shape;
  Values values;
  float scale = 0;  // Zero unless the tensor is quantized.
  int zero_point = 0;
  double tolerance = 0;
};

struct Operator {
  abi::Builtin code;
  const char* name;  // A custom op's name in the file.
  Ints inputs, outputs;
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

// Options that are raw int32 fields.
std::string fields(const Ints& values);

// Writes a flexbuffer map, with every slot four bytes wide.
class FlexWriter {
 public:
  FlexWriter& add(const char* key, int value);
  FlexWriter& add(const char* key, const std::string& value);
  FlexWriter& add(const char* key, const Ints& value);
  std::string finish();

 private:
  enum Kind { kInt = 1, kString = 5, kMap = 9, kIntVector = 11 };
  struct Entry {
    int key, value;
    Kind kind;
  };

  int here() const { return static_cast<int>(bytes_.size()); }
  FlexWriter& add_entry(const char* key, int value, Kind kind);
  int add_sized(size_t size, const std::string& contents);

  std::string bytes_;
  std::vector<Entry> entries_;
};

}  // namespace tflite_ops::test
