#include "models/builder.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "layers/list.h"
#include "models/options.h"

namespace tflite_ops::test {
namespace {

using Role = Array::Role;

// The inputs' values lie within this of zero.
constexpr int kLargestInput = 9;
constexpr auto kNegate = static_cast<abi::Builtin>(59);

// `at` has four axes. Those that the array lacks, or has one cell on, are broadcast.
double element(const Array& array, const Ints& at) {
  size_t flat = 0;
  size_t axis = at.size() - array.shape.size();
  for (int size : array.shape) flat = flat * size + at[axis++] % size;
  return array.values[flat];
}

double combine(abi::Builtin code, double left, double right) {
  if (code == abi::kAdd) return left + right;
  if (code == abi::kPrelu && left >= 0) return left;
  return left * right;
}

}  // namespace

std::vector<BuiltinOp> listed_builtins() {
#define TFLITE_OPS_LIST(code, name, most_inputs, read) {static_cast<abi::Builtin>(code), #name},
  return {TFLITE_OPS_BUILTINS(TFLITE_OPS_LIST)};
#undef TFLITE_OPS_LIST
}

BuiltinOp builtin(std::string_view name) {
  for (const BuiltinOp& op : listed_builtins()) {
    if (op.name == name) return op;
  }
  std::abort();
}

Array zeros(const Ints& shape) { return {.shape = shape, .values = Values(count_of(shape))}; }

bool advance(Ints& at, const Ints& shape) {
  for (size_t axis = at.size(); axis-- > 0; at[axis] = 0) {
    if (++at[axis] < shape[axis]) return true;
  }
  return false;
}

double largest_magnitude(const Array& array) {
  double largest = 0;
  for (double value : array.values) largest = std::max(largest, std::abs(value));
  return largest;
}

Array clamped(Array array, Activation activation) {
  constexpr double kLeast[] = {-INFINITY, 0, -1, 0};
  constexpr double kMost[] = {INFINITY, INFINITY, 1, 6};
  const double scale = array.scale > 0 ? array.scale : 1;
  for (double& value : array.values) {
    value = std::clamp(value, kLeast[activation] / scale + array.zero_point,
                       kMost[activation] / scale + array.zero_point);
  }
  return array;
}

int Builder::add_tensor(Array array) {
  model_.tensors.push_back(std::move(array));
  return static_cast<int>(model_.tensors.size()) - 1;
}

int Builder::add_integers(const Ints& values) {
  return add_tensor({.role = Role::kConstant,
                     .type = abi::kInt32,
                     .shape = {static_cast<int>(values.size())},
                     .values = {values.begin(), values.end()}});
}

int Builder::add_node(abi::Builtin code, const char* name, const Ints& inputs, std::string options,
                      Array output) {
  output.role = Role::kInternal;
  const int tensor = add_tensor(std::move(output));
  model_.nodes.push_back(
      {.code = code, .name = name, .inputs = inputs, .outputs = {tensor}, .options = std::move(options)});
  return tensor;
}

Values Builder::draw(const Ints& shape, int least, int most) {
  Values values(count_of(shape));
  for (double& value : values) value = least + static_cast<int>((random_() >> 8) % (most - least + 1));
  return values;
}

int Builder::input(const Ints& shape, abi::ElementType type) {
  const int least = type == abi::kUint8 ? 0 : -kLargestInput;
  return add_tensor(
      {.role = Role::kInput, .type = type, .shape = shape, .values = draw(shape, least, kLargestInput)});
}

int Builder::constant(const Ints& shape, int most, abi::ElementType type) {
  Array array = {.role = Role::kConstant, .type = type, .shape = shape, .values = draw(shape, -most, most)};
  const int stored = add_tensor(array);
  array.type = abi::kFloat32;
  return type == abi::kFloat16 ? add_node(abi::kDequantize, "DEQUANTIZE", {stored}, "", array) : stored;
}

int Builder::binary(abi::Builtin code, int a, int b, Activation activation) {
  Ints shape(4, 1);
  for (const Ints& own : {(*this)[a].shape, (*this)[b].shape}) {
    std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                   [](int m, int n) { return std::max(m, n); });
  }
  Array output = zeros(shape);
  Ints at(4);
  for (double& value : output.values) {
    value = combine(code, element((*this)[a], at), element((*this)[b], at));
    advance(at, shape);
  }
  const Array& left = (*this)[a];
  const Array& right = (*this)[b];
  const auto gain = [code](const Array& other) {
    return code == abi::kAdd ? 1 : 1 + other.tolerance + largest_magnitude(other);
  };
  output.tolerance = left.tolerance * gain(right) + right.tolerance * gain(left);
  if (output.tolerance > 0)
    output.tolerance += std::numeric_limits<float>::epsilon() * largest_magnitude(output);
  const char* name = code == abi::kAdd ? "ADD" : code == abi::kMul ? "MUL" : "PRELU";
  return add_node(code, name, {a, b}, fields({activation}), clamped(output, activation));
}

int Builder::activate(int x, Activation activation) {
  const auto code = static_cast<abi::Builtin>(abi::kRelu + (activation - kRelu));
  return add_node(code, "a RELU", {x}, "", clamped((*this)[x], activation));
}

Array Builder::shifted(int x, const Ints& shape, const Ints& offset, double outside) {
  Array output = zeros(shape);
  output.tolerance = (*this)[x].tolerance;
  Ints at(4);
  Ints from(4);
  for (double& value : output.values) {
    bool inside = true;
    for (size_t axis = 0; axis < 4; ++axis) {
      from[axis] = at[axis] + offset[axis];
      inside &= from[axis] >= 0 && from[axis] < (*this)[x].shape[axis];
    }
    value = inside ? element((*this)[x], from) : outside;
    advance(at, shape);
  }
  return output;
}

int Builder::pad(int x, const Ints& before, const Ints& after, int value) {
  Ints shape = (*this)[x].shape;
  Ints offset;
  Ints amounts;
  for (size_t axis = 0; axis < 4; ++axis) {
    shape[axis] += before[axis] + after[axis];
    offset.push_back(-before[axis]);
    amounts.insert(amounts.end(), {before[axis], after[axis]});
  }
  const int sizes = add_integers(amounts);
  if (value == kNoTensor) return add_node(builtin("PAD"), {x, sizes}, "", shifted(x, shape, offset));
  return add_node(builtin("PADV2"), {x, sizes, value}, "",
                  shifted(x, shape, offset, (*this)[value].values[0]));
}

int Builder::slice(int x, const Ints& begin, const Ints& size, bool strided) {
  const Array output = shifted(x, size, begin);
  if (!strided)
    return add_node(abi::kSlice, "SLICE", {x, add_integers(begin), add_integers(size)}, "", output);
  Ints end = begin;
  for (size_t axis = 0; axis < 4; ++axis) end[axis] += size[axis];
  return add_node(abi::kStridedSlice, "STRIDED_SLICE",
                  {x, add_integers(begin), add_integers(end), add_integers({1, 1, 1, 1})}, fields(Ints(6)),
                  output);
}

int Builder::concat(const Ints& parts) {
  Array output = zeros((*this)[parts[0]].shape);
  const size_t pixels = output.values.size() / output.shape[3];
  output.values.clear();
  for (int part : parts) output.tolerance += (*this)[part].tolerance;
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (int part : parts) {
      const int channels = (*this)[part].shape[3];
      std::copy_n(&(*this)[part].values[pixel * channels], channels, std::back_inserter(output.values));
    }
  }
  output.shape[3] = static_cast<int>(output.values.size() / pixels);
  return add_node(abi::kConcatenation, "CONCATENATION", parts, fields({3, kNone}), output);
}

int Builder::negate(int x) {
  Array output = (*this)[x];
  for (double& value : output.values) value = -std::round(value);
  output.tolerance = 0;
  return add_node(kNegate, "NEG", {x}, "", output);
}

Model Builder::build() const {
  Model model = model_;
  std::vector<bool> read(model.tensors.size());
  for (const Operator& node : model.nodes) {
    for (int input : node.inputs) {
      if (input != kNoTensor) read[input] = true;
    }
  }
  for (size_t i = 0; i < read.size(); ++i) {
    if (!read[i] && model.tensors[i].role == Role::kInternal) model.tensors[i].role = Role::kOutput;
  }
  return model;
}

}  // namespace tflite_ops::test
