#include "tflite/node_reader.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tflite/context.h"

namespace tflite_ops {
namespace {

bool has_levels(const abi::Tensor& tensor) { return tensor.type == abi::kInt8 || tensor.type == abi::kUint8; }

// With scales in this range, neither a level's value nor the inverse of a step overflows a float.
bool is_quantized(const abi::Tensor& tensor) {
  constexpr float kLeastScale = 1e-30f, kMostScale = 1e30f;
  return has_levels(tensor) && spec_of(tensor).scale >= kLeastScale && tensor.scale <= kMostScale;
}

}  // namespace

const abi::Tensor& BuiltinReader::tensor(int index) const { return tensor_at(subgraph_.context, index); }

const abi::Tensor& BuiltinReader::output() const {
  require(node_.io.outputs->size == 1, "it does not have one output");
  return tensor(*node_.io.outputs->begin());
}

Shape BuiltinReader::shape(int input) const { return shape_of(tensor(node_.input(input))); }

bool BuiltinReader::is_open(int input, size_t axis) const {
  return tflite_ops::is_open(tensor(node_.input(input)), axis);
}

bool BuiltinReader::is_image(int index, size_t rank) const {
  const abi::Tensor& found = tensor(index);
  if (found.sparsity || shape_of(found).size() != rank) return false;
  return found.type == abi::kFloat32 || (!is_constant(found) && is_quantized(found));
}

int BuiltinReader::image(int input) const {
  require(is_image(node_.input(input)), "its input is not a float32 or quantized 8-bit tensor of rank 4");
  return node_.input(input);
}

int BuiltinReader::image_or_vectors(int input) const {
  return is_image(node_.input(input), kVectorRank) ? node_.input(input) : image(input);
}

int BuiltinReader::pixel(int input) const {
  const int index = image_or_vectors(input);
  const Shape size = shape(input);
  for (size_t axis = kHeight; axis < size.size(); ++axis) {
    require(!is_open(input, axis) && (size[axis] == 1 || axis + 1 == size.size()),
            "its input is not one pixel with a fixed number of channels");
  }
  return index;
}

bool BuiltinReader::gives_vectors() const {
  return node_.io.outputs->size == 1 && is_image(*node_.io.outputs->begin(), kVectorRank);
}

int BuiltinReader::find_constant(int input) const {
  const int index = node_.input(input);
  if (!has_levels(output())) return subgraph_.float_constant(index);
  const abi::Tensor& found = tensor(index);
  return is_constant(found) && found.type == output().type && is_quantized(found) ? index : kNoTensor;
}

int BuiltinReader::constant(int input) const {
  const int index = find_constant(input);
  require(index != kNoTensor, has_levels(output())
                                  ? "its weights are not constants, quantized to its output's type"
                                  : "its weights are not float32 or float16 constants");
  require(count_elements(shape(input)) > 0 && shape_of(tensor(index)) == shape(input),
          "its weights are empty, or change their shape");
  return index;
}

int BuiltinReader::weights(int input, int axis) const {
  if (output().type != abi::kInt8) return constant(input);
  const abi::Tensor& found = tensor(node_.input(input));
  const abi::AffineQuantization* given = quantization_of(found);
  require(is_constant(found) && found.type == abi::kInt8 && given && count_elements(shape(input)) > 0,
          "its weights are not quantized int8 constants");
  const abi::FloatArray& scales = *given->scales;
  require(scales.size == 1 || (given->axis == axis && scales.size == shape(input)[axis]),
          "its weights have neither one scale, nor one for each output channel");
  require(std::all_of(scales.begin(), scales.end(),
                      [](float scale) { return scale >= 0 && std::isfinite(scale); }),
          "its weights have a scale that is negative or not finite");
  // The runtime's kernels disagree on what that would mean.
  require(!given->zero_points || std::count(given->zero_points->begin(), given->zero_points->end(), 0) ==
                                     given->zero_points->size,
          "its int8 weights have a zero point");
  return node_.input(input);
}

int BuiltinReader::bias(int input) const {
  if (!has_levels(output())) return constant(input);
  const abi::Tensor& found = tensor(node_.input(input));
  require(is_constant(found) && found.type == abi::kInt32, "its bias is not an int32 constant");
  return node_.input(input);
}

void BuiltinReader::require_same_quantization() const {
  const abi::Tensor& input = tensor(node_.input(0));
  require(!has_levels(input) || (input.scale == output().scale && input.zero_point == output().zero_point),
          "its input and output are quantized differently");
}

bool BuiltinReader::is_per_channel(int input, int image) const {
  if (find_constant(input) == kNoTensor) return false;
  const Shape values = shape(input);
  const Shape pixels = shape(image);
  if (values.size() > pixels.size() || pixels.empty()) return false;
  const int64_t count = count_elements(values);
  return count == 1 ||
         (count == values.back() && count == pixels.back() && !is_open(image, pixels.size() - 1));
}

Shape BuiltinReader::integers(int input, size_t count) const {
  const abi::Tensor& list = tensor(node_.input(input));
  require(is_constant(list) && list.type == abi::kInt32 && list.bytes == count * sizeof(int32_t),
          "its sizes or bounds are not int32 constants of the length that we take");
  std::vector<int32_t> values(count);
  std::memcpy(values.data(), list.data, list.bytes);
  return {values.begin(), values.end()};
}

int BuiltinReader::measured_image(int input) const {
  const Subgraph::Node* shape = subgraph_.producer(node_.input(input));
  return shape && shape->builtin == abi::kShape && is_image(shape->input(0)) ? shape->input(0) : kNoTensor;
}

Node BuiltinReader::make(std::vector<int> inputs, std::shared_ptr<const Layer> layer) const {
  const size_t rank = shape_of(tensor(inputs[0])).size();
  return make(std::move(inputs), std::move(layer), rank);
}

Node BuiltinReader::make(std::vector<int> inputs, std::shared_ptr<const Layer> layer, size_t rank) const {
  const Type type = spec_of(tensor(inputs[0])).type;
  return with_rank(make(std::move(inputs), std::move(layer), {type}), rank);
}

Node BuiltinReader::make_converting(int input, std::shared_ptr<const Layer> layer,
                                    std::initializer_list<Type> types) const {
  return with_rank(make({input}, std::move(layer), types), shape_of(tensor(input)).size());
}

Node BuiltinReader::with_rank(Node node, size_t rank) const {
  require(is_image(node.outputs[0], rank), "its output has another rank than we give, or no scale");
  for (const std::vector<int>* tensors : {&node.inputs, &node.outputs}) {
    for (int index : *tensors) {
      if (shape_of(tensor(index)).size() == kVectorRank) node.vectors.push_back(index);
    }
  }
  return node;
}

Node BuiltinReader::make(std::vector<int> inputs, std::shared_ptr<const Layer> layer,
                         std::initializer_list<Type> types) const {
  require(std::count(types.begin(), types.end(), type_of(output())),
          "its output has another type than we give");
  Node node = {
      .inputs = std::move(inputs), .outputs = {*node_.io.outputs->begin()}, .layer = std::move(layer)};
  const abi::ElementType type = tensor(node.inputs[0]).type;
  for (size_t i = 1; i < node.inputs.size(); ++i) {
    const abi::Tensor& input = tensor(node.inputs[i]);
    if (is_constant(input)) continue;
    require(input.type == type, "its inputs differ in type");
    node.images = i + 1;
  }
  return node;
}

CustomReader::CustomReader(const abi::Context& context, const abi::Node& node, const Subgraph* whole)
    : subgraph(whole),
      inputs(node.inputs->begin(), node.inputs->end()),
      outputs(node.outputs->begin(), node.outputs->end()),
      context_(context),
      node_(node) {
  while (!inputs.empty() && inputs.back() == kNoTensor) inputs.pop_back();
}

const abi::Tensor& CustomReader::tensor(int index) const { return tensor_at(context_, index); }

void CustomReader::expect_tensors(size_t least, size_t most, size_t output_count) const {
  if (inputs.size() < least || inputs.size() > most) {
    fail("the node has ", inputs.size(), " inputs, but must have ", least,
         least == most ? "" : " or " + text(most));
  }
  if (outputs.size() != output_count)
    fail("the node has ", outputs.size(), " outputs, but must have ", output_count);
}

Type CustomReader::expect_type(const char* what, int index, std::initializer_list<Type> allowed) const {
  const Type type = spec_of(tensor(index)).type;
  if (std::count(allowed.begin(), allowed.end(), type)) return type;
  std::string names;
  for (Type choice : allowed) names += (names.empty() ? "" : " or ") + std::string(name_of(choice));
  fail(what, " is ", name_of(type), ", but must be ", names);
}

Node CustomReader::make(std::shared_ptr<const Layer> layer) const {
  return {.inputs = inputs, .outputs = outputs, .layer = std::move(layer)};
}

}  // namespace tflite_ops
