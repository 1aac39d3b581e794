// MaxUnpooling2D and TfliteOpsMaxUnpool: values, indices, a tensor of the output's size? -> y.
#include "layers/unpool.h"

#include <algorithm>

#include "fusion/fuser.h"
#include "fusion/groups/unpool.h"
#include "layers/list.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

struct UnpoolLayer final : Layer {
  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const TensorSpec& values = tensors.spec(node.inputs[0]);
    check_values_pass_through(values, tensors.spec(node.outputs[0]));
    return plan_unpool(sized_window(node, tensors), values, tensors.spec(node.inputs[1])).full.shape;
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, {node.inputs[0], node.inputs[1]}, node.outputs);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kAny; }

  void fuse(const Node& node, Fuser& fuser) const override {
    UnpoolGroup unpool;
    unpool.window = sized_window(node, fuser.tensors());
    unpool.values = node.inputs[0];
    unpool.indices = node.inputs[1];
    unpool.advice = advice;
    fuser.add(std::move(unpool), node);
  }

  // The options, with the size and padding that these inputs give stated outright.
  WindowOptions sized_window(const Node& node, const Tensors& tensors) const {
    WindowOptions sized = window;
    const Shape sizes = spatial_sizes(window, tensors.shape(node.inputs[0]));
    if (node.inputs.size() > 2) sized.output_size = spatial_sizes(window, tensors.shape(node.inputs[2]));
    if (!has_mediapipes_size) return sized;
    sized.padding = Padding::kExplicit;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      const int64_t gaps = (sizes[axis] - 1) * (window.stride[axis] - window.kernel[axis]);
      sized.pad_before[axis] = std::max<int64_t>(gaps, 0) / 2;
      sized.output_size.push_back(sizes[axis] * window.kernel[axis]);
    }
    return sized;
  }

  WindowOptions window;
  bool has_mediapipes_size = false;
  const char* advice = "";  // For an index outside its window.
};

// How the indices count, if they come from one of TensorFlow's pools.
std::optional<IndexConvention> flat_convention(const Subgraph& subgraph, int indices) {
  const Subgraph::Node* source = subgraph.index_source(indices);
  if (!source || !source->custom_name) return std::nullopt;
  if (source->ours == CustomOp::kTensorFlowPool)
    return naming(name_of(*source->ours),
                  [&] { return parse_tensorflow_pool(options_of(source->io)).index; });
  if (std::string_view(source->custom_name) == "FlexMaxPoolWithArgmax") return IndexConvention::kImage;
  return std::nullopt;
}

}  // namespace

Node read_standard_unpool(const CustomReader& node) {
  node.expect_tensors(2, 2, 1);
  auto layer = std::make_shared<UnpoolLayer>();
  layer->window = parse_standard_unpool(node.options());
  node.expect_type("the input", node.inputs[0], {Type::kFloat32});
  const Type index_type =
      node.expect_type("the index input", node.inputs[1], {Type::kFloat32, Type::kInt32, Type::kInt64});
  std::optional<IndexConvention> flat;
  if (node.subgraph) {
    flat = flat_convention(*node.subgraph, node.inputs[1]);
  } else {
    layer->advice =
        ". If these are flat indices from MaxPoolWithArgmax, use the delegate or tflite_ops.Interpreter, "
        "which see that in the graph";
  }
  layer->has_mediapipes_size = index_type == Type::kFloat32 && !flat;
  if (!layer->has_mediapipes_size) layer->window.index = flat.value_or(IndexConvention::kImage);
  return node.make(layer);
}

Node read_own_unpool(const CustomReader& node) {
  node.expect_tensors(2, 3, 1);
  auto layer = std::make_shared<UnpoolLayer>();
  layer->window = parse_own_unpool(node.options());
  if (node.inputs.size() == 3 && !layer->window.output_size.empty())
    fail("output_size and a third input both give the size; only one may");
  return node.make(layer);
}

bool reads_as_window_offsets(const Node& node, int tensor) {
  const auto* unpool = dynamic_cast<const UnpoolLayer*>(node.layer.get());
  return unpool && unpool->window.index == IndexConvention::kWindow && node.inputs[0] != tensor;
}

void check_values_pass_through(const TensorSpec& input, const TensorSpec& output) {
  if (output.type != input.type)
    fail("the output is ", name_of(output.type), ", but must be ", name_of(input.type), " like the input");
  if (output.scale != input.scale || output.zero_point != input.zero_point) {
    fail("the output has scale ", output.scale, " and zero point ", output.zero_point,
         ", but must have the input's ", input.scale, " and ", input.zero_point);
  }
}

}  // namespace tflite_ops
