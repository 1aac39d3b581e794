#include "tflite/custom_ops.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "tflite/context.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

class Reader {
 public:
  Reader(CustomOp op, const abi::Context& context, const abi::Node& node)
      : context_(context), options_(options_of(node)) {
    layer_.name = name_of(op);
    layer_.inputs.assign(node.inputs->begin(), node.inputs->end());
    layer_.outputs.assign(node.outputs->begin(), node.outputs->end());
    while (!layer_.inputs.empty() && layer_.inputs.back() == kNoTensor) layer_.inputs.pop_back();
  }

  Layer standard_pool() {
    begin(Op::kPool, 1, 1, parse_standard_pool);
    expect_type("the input", layer_.inputs[0], {Type::kFloat32});
    expect_type("the index output", layer_.outputs[1], {Type::kFloat32});
    return layer_;
  }

  Layer tensorflow_pool() {
    begin(Op::kPool, 1, 1, parse_tensorflow_pool);
    expect_type("the index output", layer_.outputs[1], {Type::kInt32, Type::kInt64});
    return layer_;
  }

  Layer standard_unpool(const IndexOrigin& origin) {
    begin(Op::kUnpool, 2, 2, parse_standard_unpool);
    expect_type("the input", layer_.inputs[0], {Type::kFloat32});
    const Type type =
        expect_type("the index input", layer_.inputs[1], {Type::kFloat32, Type::kInt32, Type::kInt64});
    layer_.mediapipe_size = type == Type::kFloat32 && !origin.flat;
    if (!layer_.mediapipe_size) layer_.window.index = origin.flat.value_or(IndexConvention::kImage);
    if (!origin.graph_seen) {
      layer_.advice =
          ". If these are flat indices from MaxPoolWithArgmax, use the delegate or tflite_ops.Interpreter, "
          "which see that in the graph";
    }
    return layer_;
  }

  Layer transposed_conv() {
    begin(Op::kTransposedConv, 2, 3, parse_transposed_conv);
    for (int input : layer_.inputs) expect_type("an input", input, {Type::kFloat32});
    expect_type("the output", layer_.outputs[0], {Type::kFloat32});
    const abi::Tensor& output = tensor_at(context_, layer_.outputs[0]);
    const Shape shape = shape_of(output);
    const abi::IntArray* signature = output.dims_signature;
    const bool open =
        signature && signature->size == 4 && (signature->begin()[1] < 0 || signature->begin()[2] < 0);
    if (shape.size() == 4 && !open) layer_.declared_size = {shape[1], shape[2]};
    return layer_;
  }

  Layer own_pool() {
    begin(Op::kPool, 1, 1, parse_own_pool);
    return layer_;
  }

  Layer own_unpool() {
    begin(Op::kUnpool, 2, 3, parse_own_unpool);
    if (layer_.inputs.size() == 3 && !layer_.window.output_size.empty())
      fail("output_size and a third input both give the size; only one may");
    return layer_;
  }

 private:
  void begin(Op op, size_t least, size_t most, WindowOptions (*parse)(std::string_view)) {
    const size_t inputs = layer_.inputs.size(), outputs = op == Op::kPool ? 2 : 1;
    if (inputs < least || inputs > most)
      fail("the node has ", inputs, " inputs, but must have ", least,
           least == most ? "" : " or " + text(most));
    if (layer_.outputs.size() != outputs)
      fail("the node has ", layer_.outputs.size(), " outputs, but must have ", outputs);
    layer_.op = op;
    layer_.window = parse(options_);
  }

  Type expect_type(const char* what, int tensor, std::initializer_list<Type> allowed) const {
    const Type type = spec_of(tensor_at(context_, tensor)).type;
    if (std::count(allowed.begin(), allowed.end(), type)) return type;
    std::string names;
    for (Type choice : allowed) names += (names.empty() ? "" : " or ") + std::string(name_of(choice));
    fail(what, " is ", name_of(type), ", but must be ", names);
  }

  const abi::Context& context_;
  std::string_view options_;
  Layer layer_{};
};

}  // namespace

std::optional<CustomOp> custom_op_named(const char* name) {
  for (size_t i = 0; name && i < std::size(kRegisteredNames); ++i) {
    const auto op = static_cast<CustomOp>(i);
    if (std::strcmp(name, name_of(op)) == 0 || std::strcmp(name, kRegisteredNames[i]) == 0) return op;
  }
  return std::nullopt;
}

Layer read_custom_op(CustomOp op, const abi::Context& context, const abi::Node& node,
                     const IndexOrigin& origin) {
  return naming(name_of(op), [&] {
    Reader reader(op, context, node);
    switch (op) {
      case CustomOp::kStandardPool:
        return reader.standard_pool();
      case CustomOp::kStandardUnpool:
        return reader.standard_unpool(origin);
      case CustomOp::kTransposedConv:
        return reader.transposed_conv();
      case CustomOp::kTensorFlowPool:
        return reader.tensorflow_pool();
      case CustomOp::kOwnPool:
        return reader.own_pool();
      default:
        return reader.own_unpool();
    }
  });
}

std::string_view options_of(const abi::Node& node) {
  if (!node.custom_options || node.custom_options_size <= 0) return {};
  return {static_cast<const char*>(node.custom_options), static_cast<size_t>(node.custom_options_size)};
}

}  // namespace tflite_ops
