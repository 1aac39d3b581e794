#include "tflite/builtin_ops.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "fusion/shapes.h"
#include "tflite/context.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

// Each method fails if the node is not of a form that we run.
class Reader {
 public:
  Reader(const Subgraph& subgraph, const Subgraph::Node& node) : subgraph_(subgraph), node_(node) {
    layer_.node = node.index;
    layer_.outputs.assign(node.io.outputs->begin(), node.io.outputs->end());
  }

  std::optional<Layer> read() {
    switch (node_.builtin) {
      case abi::kConv2D:
        return conv(Op::kConv, "CONV_2D", params<abi::ConvParams>());
      case abi::kDepthwiseConv2D:
        return conv(Op::kDepthwise, "DEPTHWISE_CONV_2D", params<abi::DepthwiseParams>());
      case abi::kTransposeConv:
        return transposed_conv();
      case abi::kMaxPool2D:
        return max_pool();
      case abi::kAdd:
        return arithmetic(Op::kShift, "ADD");
      case abi::kMul:
        return arithmetic(Op::kScale, "MUL");
      case abi::kPrelu:
        return per_channel(Op::kPrelu, "PRELU", 0);
      case abi::kRelu:
        return clamp("RELU", "relu");
      case abi::kRelu6:
        return clamp("RELU6", "relu6");
      case abi::kReluN1To1:
        return clamp("RELU_N1_TO_1", "relu_n1_to_1");
      case abi::kPad:
        return pad();
      case abi::kSlice:
        return slice();
      case abi::kStridedSlice:
        return strided_slice();
      case abi::kConcatenation:
        return concatenation();
      default:
        return std::nullopt;
    }
  }

 private:
  static void require(bool condition) {
    if (!condition) fail("not a form that we run");
  }

  template <class Params>
  const Params& params() const {
    require(node_.io.builtin_data);
    return *static_cast<const Params*>(node_.io.builtin_data);
  }

  const abi::Tensor& tensor(int index) const { return tensor_at(subgraph_.context, index); }
  Shape shape(int index) const { return shape_of(tensor(index)); }

  int image(int index) const {
    require(tensor(index).type == abi::kFloat32 && !tensor(index).sparsity && shape(index).size() == 4);
    return index;
  }

  int constant(int input) const {
    const int index = subgraph_.float_constant(node_.input(input));
    require(index != kNoTensor && count_elements(shape(index)) > 0);
    return index;
  }

  Shape integers(int input, size_t count) const {
    const abi::Tensor& list = tensor(node_.input(input));
    require(is_constant(list) && list.type == abi::kInt32 && list.bytes == count * sizeof(int32_t));
    std::vector<int32_t> values(count);
    std::memcpy(values.data(), list.data, list.bytes);
    return {values.begin(), values.end()};
  }

  void begin(Op op, const char* name, int data_input = 0) {
    require(layer_.outputs.size() == 1);
    image(layer_.outputs[0]);
    layer_.op = op, layer_.name = name, layer_.inputs = {image(node_.input(data_input))};
  }

  template <class Params>
  void weights_and_window(const Params& options, int bias_input) {
    layer_.inputs.push_back(constant(1));
    const Shape weights = shape(layer_.inputs[1]);
    require(weights.size() == 4 && weights[3] == shape(layer_.inputs[0])[3] &&
            (layer_.op != Op::kDepthwise || weights[0] == 1));
    if (node_.input(bias_input) != kNoTensor) layer_.inputs.push_back(constant(bias_input));
    WindowOptions& window = layer_.window;
    window.kernel = {weights[1], weights[2]}, window.stride = {options.stride_height, options.stride_width};
    window.padding = padding_from_code(options.padding),
    window.activation = activation_from_code(options.activation);
    window = completed(window);
  }

  template <class Params>
  Layer conv(Op op, const char* name, const Params& options) {
    begin(op, name);
    layer_.window.dilation = {options.dilation_height, options.dilation_width};
    weights_and_window(options, 2);
    return layer_;
  }

  Layer transposed_conv() {
    begin(Op::kTransposedConv, "TRANSPOSE_CONV", 2);
    weights_and_window(params<abi::TransposeConvParams>(), 3);
    const Shape input = shape(layer_.inputs[0]), output = integers(0, 4);
    require(transposes_to(layer_.window, 0, input[1], output[1]) &&
            transposes_to(layer_.window, 1, input[2], output[2]));
    require(count_elements(layer_.window.stride) <= kMaxPhases);
    layer_.declared_size = {output[1], output[2]};
    return layer_;
  }

  Layer max_pool() {
    begin(Op::kMaxPool, "MAX_POOL_2D");
    layer_.window = pool_options(params<abi::PoolParams>());
    return layer_;
  }

  bool is_per_channel(int input, int data_input) const {
    if (subgraph_.float_constant(node_.input(input)) == kNoTensor) return false;
    const Shape values = shape(constant(input)), data = shape(node_.input(data_input));
    const int64_t count = count_elements(values);
    return values.size() <= 4 && data.size() == 4 &&
           (count == 1 || (count == values.back() && count == data[3]));
  }

  Layer per_channel(Op op, const char* name, int data_input) {
    begin(op, name, data_input);
    require(is_per_channel(1 - data_input, data_input));
    layer_.inputs.push_back(constant(1 - data_input));
    return layer_;
  }

  Layer arithmetic(Op with_constant, const char* name) {
    layer_.window.activation = activation_from_code(params<abi::ArithmeticParams>().activation);
    if (is_per_channel(1, 0)) return per_channel(with_constant, name, 0);
    if (is_per_channel(0, 1)) return per_channel(with_constant, name, 1);
    begin(Op::kAdd, name);
    layer_.inputs.push_back(image(node_.input(1)));
    require(with_constant == Op::kShift && shape(layer_.inputs[0])[3] == shape(layer_.inputs[1])[3]);
    return layer_;
  }

  Layer clamp(const char* name, const char* activation) {
    begin(Op::kClamp, name);
    layer_.window.activation = activation_named(activation);
    return layer_;
  }

  Layer pad() {
    begin(Op::kPad, "PAD");
    const Shape sizes = integers(1, 8);
    for (size_t i = 0; i < 8; ++i) {
      require(sizes[i] >= 0 && sizes[i] <= kMaxWindow);
      (i % 2 ? layer_.pad_after : layer_.pad_before).push_back(sizes[i]);
    }
    return layer_;
  }

  Layer slice() {
    begin(Op::kSlice, "SLICE");
    const Shape first = integers(1, 4), size = integers(2, 4);
    for (size_t i = 0; i < 4; ++i) {
      require(first[i] >= 0 && size[i] >= -1);
      layer_.slice[i] = {first[i], size[i] < 0 ? SliceBounds().end : first[i] + size[i], true};
    }
    return layer_;
  }

  Layer strided_slice() {
    begin(Op::kSlice, "STRIDED_SLICE");
    const auto& options = params<abi::StridedSliceParams>();
    require(!options.ellipsis_mask && !options.new_axis_mask && !options.shrink_axis_mask &&
            !options.offset && integers(3, 4) == Shape(4, 1));
    const Shape first = integers(1, 4), end = integers(2, 4);
    for (size_t i = 0; i < 4; ++i) {
      if (!(options.begin_mask >> i & 1)) layer_.slice[i].begin = first[i];
      if (!(options.end_mask >> i & 1)) layer_.slice[i].end = end[i];
    }
    return layer_;
  }

  Layer concatenation() {
    begin(Op::kConcat, "CONCATENATION");
    const auto& options = params<abi::ConcatenationParams>();
    require((options.axis == 3 || options.axis == -1) && options.activation == 0);
    for (int i = 1; i < node_.io.inputs->size; ++i) layer_.inputs.push_back(image(node_.input(i)));
    return layer_;
  }

  const Subgraph& subgraph_;
  const Subgraph::Node& node_;
  Layer layer_{};
};

}  // namespace

std::optional<Layer> read_builtin_op(const Subgraph& subgraph, const Subgraph::Node& node) {
  try {
    return Reader(subgraph, node).read();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace tflite_ops
