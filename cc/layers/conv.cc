// CONV_2D, DEPTHWISE_CONV_2D, FULLY_CONNECTED, TRANSPOSE_CONV and Convolution2DTransposeBias:
// x, weights, bias? -> y.
#include <algorithm>
#include <utility>

#include "fusion/groups/row_map.h"
#include "fusion/rules.h"
#include "kernels/table.h"
#include "layers/list.h"
#include "ops/quantized/conv.h"
#include "tflite/context.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

// A transposed convolution is one convolution for each cell of its stride. FCN-32s has 1024.
constexpr int64_t kMaxPhases = 4096;

// What a product costs in a tile of one pixel, in those of a full tile.
constexpr double kLonePixelCost = 3;
constexpr int64_t kRuntimeTileChannels = 16;

// A larger FULLY_CONNECTED only streams its weights, and the runtime does that on all its threads.
constexpr int64_t kMostConnections = 1 << 20;

// Leaves a depthwise convolution with as many inputs as outputs, or makes it dense or grouped.
void remove_multiplier(Fuser& fuser, const Node& node, ConvGroup& conv) {
  TensorSpec repeated = fuser.tensors().spec(node.inputs[0]);
  const int64_t inputs = std::exchange(repeated.shape[kChannels], conv.spec.channels);
  if (inputs == conv.spec.channels) return;
  // TensorFlow writes the first layer of a network for grey pictures with one input.
  if (inputs == 1 || repeated.is_quantized()) {
    conv.spec.kind = inputs == 1 ? ConvKind::kDense : ConvKind::kGrouped;
    conv.spec.groups = inputs;
    conv.spec.sources = {ChannelSpan::all(inputs)};
    conv.has_outputs_last = true;
    return;
  }
  const auto map = [kernel = f32_kernels().repeat, count = repeated.shape[kWidth] * inputs,
                    times = conv.spec.channels / inputs](const void* input, void* output, void*) {
    kernel(static_cast<const float*>(input), count, times, static_cast<float*>(output));
  };
  conv.sources = {fuser.tensors().add({repeated})};
  fuser.add(RowMapGroup("repeat", node.inputs[0], map), node, conv.sources);
}

// Whether a transposed convolution can give an output of this height and width.
bool transposes_to(const WindowOptions& window, const Shape& input, const Shape& size) {
  for (size_t axis = 0; axis < size.size(); ++axis) {
    const int64_t stride = window.stride[axis];
    const int64_t windows = window.padding == Padding::kSame
                                ? ceil_div(size[axis], stride)
                                : floor_div(size[axis] - window.kernel[axis], stride) + 1;
    if (size[axis] <= 0 || input[kHeight + axis] != windows) return false;
  }
  return !size.empty();
}

bool takes_channels(ConvKind kind, const Shape& weights, int64_t inputs) {
  if (inputs == 0) return false;
  if (kind == ConvKind::kDepthwise) return weights[kChannels] % inputs == 0;
  if (kind != ConvKind::kGrouped) return weights[kChannels] == inputs;
  return inputs % weights[kChannels] == 0 && weights[0] % (inputs / weights[kChannels]) == 0;
}

class ConvLayer final : public Layer {
 public:
  // The weights tell the kernel's size. `declared_size` is a transposed convolution's height and width, if
  // the file fixes them.
  ConvLayer(ConvKind kind, WindowOptions window, Shape declared_size = {})
      : kind_(kind), window_(std::move(window)), declared_size_(std::move(declared_size)) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    check_operands(node, tensors);
    const ConvSpec spec = spec_of(node, tensors);
    return {tensors.shape(node.inputs[0])[kBatch], spec.y.output, spec.x.output, spec.channels};
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    Work work = pass_over(tensors, node);
    const Shape& input = tensors.shape(node.inputs[0]);
    const ConvSpec spec = spec_of(node, tensors);
    work.products = static_cast<double>(input[kBatch]) * spec.products();
    // XNNPACK multiplies uint8, whose weights have a zero point, about as fast as floats.
    if (tensors.spec(node.inputs[1]).type == Type::kInt8) {
      work.products *= QuantizedConv::relative_cost(spec);
      if (kind_ != ConvKind::kDepthwise) work.products /= runtime_int8_advantage();
    }
    // It computes a quantized transposed convolution one pixel at a time, in a tile of channels.
    if (kind_ == ConvKind::kTransposed && tensors.spec(node.inputs[0]).is_quantized())
      work.products *= kLonePixelCost * static_cast<double>(round_up(spec.channels, kRuntimeTileChannels)) /
                       static_cast<double>(spec.channels);
    // XNNPACK computes the outputs of each input channel alone, in a tile of two vectors that is mostly
    // empty.
    const int64_t multiplier = kind_ == ConvKind::kDepthwise ? spec.channels / input[kChannels] : 1;
    if (multiplier > 1) work.products *= static_cast<double>(ceil_div(2 * f32_kernels().lanes, multiplier));
    return work;
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kLevels; }

  void fuse(const Node& node, Fuser& fuser) const override {
    constexpr const char* kKernelNames[] = {"conv", "depthwise", "transposed conv", "grouped conv"};
    ConvGroup conv;
    conv.spec = spec_of(node, fuser.tensors());
    conv.kernel = kKernelNames[static_cast<int>(kind_)];
    conv.sources = {node.inputs[0]};
    if (kind_ == ConvKind::kDepthwise) remove_multiplier(fuser, node, conv);
    conv.weights = node.inputs[1];
    conv.bias = node.optional_input(2);
    fuse_conv(fuser, node, std::move(conv));
  }

 private:
  int64_t output_channels(const Shape& weights) const {
    return kind_ == ConvKind::kDepthwise ? weights[kChannels] : weights[0];
  }

  void check_operands(const Node& node, const Tensors& tensors) const {
    const Shape& input = tensors.image_shape(node.inputs[0]);
    const Shape& weights = tensors.shape(node.inputs[1]);
    if (weights.size() != kImageRank || count_elements(weights) == 0) {
      fail("the weights have shape ", weights,
           ", but must be [output channels, height, width, input channels], none of them 0");
    }
    if (!takes_channels(kind_, weights, input[kChannels]))
      fail("the input has ", input[kChannels], " channels, but the weights take ", weights[kChannels]);
    const int bias = node.optional_input(2);
    if (bias != kNoTensor && count_elements(tensors.shape(bias)) != output_channels(weights)) {
      fail("the bias has shape ", tensors.shape(bias), ", but must have one value for each of the ",
           output_channels(weights), " output channels");
    }
  }

  ConvSpec spec_of(const Node& node, const Tensors& tensors) const {
    const Shape& input = tensors.shape(node.inputs[0]);
    const Shape& weights = tensors.shape(node.inputs[1]);
    WindowOptions window = window_;
    window.kernel = {weights[kHeight], weights[kWidth]};
    window = completed(window);
    if (kind_ == ConvKind::kTransposed && count_elements(window.stride) > kMaxPhases) {
      fail("stride ", window.stride, " is too large: the limit is ", kMaxPhases,
           " for the product of its entries");
    }
    ConvSpec spec = {.kind = kind_,
                     .y = axis_of(window, input, 0),
                     .x = axis_of(window, input, 1),
                     .sources = {ChannelSpan::all(std::max(input[kChannels], weights[kChannels]))},
                     .channels = output_channels(weights)};
    if (kind_ == ConvKind::kGrouped) spec.groups = input[kChannels] / weights[kChannels];
    spec.add_clamp(window.activation);
    return spec;
  }

  ConvAxis axis_of(const WindowOptions& window, const Shape& input, size_t axis) const {
    const int64_t size = input[kHeight + axis];
    if (kind_ != ConvKind::kTransposed) return ConvAxis::shrinking(shrinking_axis(window, axis, size));
    // After a resize, the declared size no longer fits.
    const int64_t output = transposes_to(window, input, declared_size_)
                               ? declared_size_[axis]
                               : default_unpooled_size(window, axis, size);
    return ConvAxis::growing(growing_axis(window, axis, size, output));
  }

  ConvKind kind_;
  WindowOptions window_;
  Shape declared_size_;
};

// The weights are always input 1.
std::vector<int> read_operands(const BuiltinReader& node, int image, int bias, int output_axis = 0) {
  require(node.shape(1).size() == kImageRank, "its weights do not have rank 4");
  std::vector<int> inputs = {node.image(image), node.weights(1, output_axis)};
  if (node.has_input(bias)) inputs.push_back(node.bias(bias));
  return inputs;
}

template <class Params>
WindowOptions read_window(const BuiltinReader& node) {
  const auto& options = node.options<Params>();
  WindowOptions window;
  window.kernel = {node.shape(1)[kHeight], node.shape(1)[kWidth]};
  window.stride = {options.stride_height, options.stride_width};
  if constexpr (requires { options.dilation_height; })
    window.dilation = {options.dilation_height, options.dilation_width};
  window.padding = padding_from_code(options.padding);
  window.activation = activation_from_code(options.activation);
  return completed(window);
}

Node read_plain_conv(const BuiltinReader& node, ConvKind kind, const std::vector<int>& inputs,
                     const WindowOptions& window) {
  require(takes_channels(kind, node.shape(1), node.shape(0)[kChannels]), "its weights do not fit its input");
  Node read = node.make(inputs, std::make_shared<ConvLayer>(kind, window));
  // LiteRT 2.1.2 puts the SAME padding of a kernel that is smaller than its stride in the wrong place.
  for (size_t axis = 0; axis < window.kernel.size(); ++axis)
    read.must_be_taken |= window.padding == Padding::kSame && window.kernel[axis] < window.stride[axis];
  return read;
}

Shape fixed_height_and_width(const abi::Tensor& image) {
  const Shape shape = shape_of(image);
  if (shape.size() != kImageRank || is_open(image, kHeight) || is_open(image, kWidth)) return {};
  return {shape[kHeight], shape[kWidth]};
}

}  // namespace

Node read_conv(const BuiltinReader& node) {
  const std::vector<int> inputs = read_operands(node, 0, 2);
  const bool has_groups = node.shape(1)[kChannels] != node.shape(0)[kChannels];
  return read_plain_conv(node, has_groups ? ConvKind::kGrouped : ConvKind::kDense, inputs,
                         read_window<abi::ConvParams>(node));
}

Node read_depthwise_conv(const BuiltinReader& node) {
  const std::vector<int> inputs = read_operands(node, 0, 2, kChannels);
  require(node.shape(1)[0] == 1, "its weights are not [1, height, width, channels]");
  const WindowOptions window = read_window<abi::DepthwiseParams>(node);
  return read_plain_conv(node, ConvKind::kDepthwise, inputs, window);
}

// A 1x1 convolution.
Node read_fully_connected(const BuiltinReader& node) {
  const auto& options = node.options<abi::FullyConnectedParams>();
  const int input = options.keep_num_dims ? node.image_or_vectors(0) : node.pixel(0);
  const Shape weights = node.shape(1);
  require(
      options.weights_format == 0 && weights.size() == kVectorRank && weights.back() == node.shape(0).back(),
      "its weights are not [outputs, channels]");
  require(count_elements(weights) <= kMostConnections, "it has very many weights");
  std::vector<int> inputs = {input, node.weights(1, 0)};
  if (node.has_input(2)) inputs.push_back(node.bias(2));
  WindowOptions window;
  window.kernel = {1, 1};
  window.activation = activation_from_code(options.activation);
  const size_t rank = options.keep_num_dims ? node.shape(0).size() : kVectorRank;
  return node.make(inputs, std::make_shared<ConvLayer>(ConvKind::kDense, completed(window)), rank);
}

Node read_transpose_conv(const BuiltinReader& node) {
  const std::vector<int> inputs = read_operands(node, 2, 3);
  require(node.shape(1)[kChannels] == node.shape(2)[kChannels], "its weights do not fit its input");
  const WindowOptions window = read_window<abi::TransposeConvParams>(node);
  const Shape output = node.integers(0, kImageRank);
  const Shape size = {output[kHeight], output[kWidth]};
  require(transposes_to(window, node.shape(2), size), "its output's size does not follow from its input's");
  require(count_elements(window.stride) <= kMaxPhases, "its stride is huge");
  return node.make(inputs, std::make_shared<ConvLayer>(ConvKind::kTransposed, window, size));
}

Node read_standard_transposed_conv(const CustomReader& node) {
  node.expect_tensors(2, 3, 1);
  const WindowOptions window = parse_transposed_conv(node.options());
  for (int input : node.inputs) node.expect_type("an input", input, {Type::kFloat32});
  node.expect_type("the output", node.outputs[0], {Type::kFloat32});
  const Shape size = fixed_height_and_width(node.tensor(node.outputs[0]));
  Node read = node.make(std::make_shared<ConvLayer>(ConvKind::kTransposed, window, size));
  if (!node.subgraph) return read;
  // Weights and bias are packed once if both are constants, also behind a DEQUANTIZE.
  std::vector<int> fixed = read.inputs;
  for (size_t i = 1; i < fixed.size(); ++i) fixed[i] = node.subgraph->float_constant(fixed[i]);
  if (std::count(fixed.begin(), fixed.end(), kNoTensor) == 0) read.inputs = fixed;
  return read;
}

}  // namespace tflite_ops
