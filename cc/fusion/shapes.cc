#include "fusion/shapes.h"

#include <algorithm>

#include "base/error.h"

namespace tflite_ops {
namespace {

const Shape& image_shape(const Graph& graph, int tensor, const char* what) {
  const TensorSpec& spec = graph.spec(tensor);
  if (spec.type != Type::kFloat32) fail(what, " is ", name_of(spec.type), ", but must be float32");
  if (spec.shape.size() != 4) fail(what, " has shape ", spec.shape, ", but must have rank 4");
  return spec.shape;
}

void check_values_pass_through(const TensorSpec& input, const TensorSpec& output) {
  if (output.type != input.type) {
    fail("the output is ", name_of(output.type), ", but must be ", name_of(input.type), " like the input");
  }
  if (output.scale != input.scale || output.zero_point != input.zero_point) {
    fail("the output has scale ", output.scale, " and zero point ", output.zero_point,
         ", but must have the input's ", input.scale, " and ", input.zero_point);
  }
}

Shape pool_shape(const Graph& graph, const Layer& layer) {
  const TensorSpec& input = graph.spec(layer.inputs[0]);
  check_values_pass_through(input, graph.spec(layer.outputs[0]));
  return plan_pool(layer.window, input,
                   layer.op == Op::kPool ? graph.spec(layer.outputs[1]).type : Type::kInt32)
      .pooled.shape;
}

Shape unpool_shape(const Graph& graph, Layer& layer) {
  const TensorSpec& values = graph.spec(layer.inputs[0]);
  check_values_pass_through(values, graph.spec(layer.outputs[0]));
  WindowOptions& window = layer.window;
  const Shape sizes = spatial_sizes(window, values.shape);
  if (layer.inputs.size() > 2) {
    window.output_size = spatial_sizes(window, graph.shape(layer.inputs[2]));
    layer.inputs.pop_back();
  }
  for (size_t axis = 0; layer.mediapipe_size && axis < sizes.size(); ++axis) {
    window.padding = Padding::kExplicit;
    window.pad_before[axis] =
        std::max<int64_t>((sizes[axis] - 1) * (window.stride[axis] - window.kernel[axis]), 0) / 2;
    window.output_size.push_back(sizes[axis] * window.kernel[axis]);
  }
  return plan_unpool(window, values, graph.spec(layer.inputs[1])).full.shape;
}

Shape transposed_size(const Layer& layer, const Shape& input) {
  const WindowOptions& window = layer.window;
  const Shape& declared = layer.declared_size;
  if (!declared.empty() && transposes_to(window, 0, input[1], declared[0]) &&
      transposes_to(window, 1, input[2], declared[1])) {
    return declared;
  }
  return {default_unpooled_size(window, 0, input[1]), default_unpooled_size(window, 1, input[2])};
}

Shape conv_shape(const Graph& graph, Layer& layer) {
  const Shape &input = image_shape(graph, layer.inputs[0], "the input"),
              &weights = graph.shape(layer.inputs[1]);
  if (weights.size() != 4 || count_elements(weights) == 0) {
    fail("the weights have shape ", weights,
         ", but must be [output channels, height, width, input channels], none of them 0");
  }
  if (weights[3] != input[3])
    fail("the input has ", input[3], " channels, but the weights take ", weights[3]);
  const int64_t channels = layer.op == Op::kDepthwise ? weights[3] : weights[0];
  if (layer.inputs.size() > 2 && count_elements(graph.shape(layer.inputs[2])) != channels) {
    fail("the bias has shape ", graph.shape(layer.inputs[2]), ", but must have one value for each of the ",
         channels, " output channels");
  }
  layer.window.kernel = {weights[1], weights[2]};
  layer.window = completed(layer.window);
  if (layer.op == Op::kTransposedConv && count_elements(layer.window.stride) > kMaxPhases) {
    fail("stride ", layer.window.stride, " is too large: the limit is ", kMaxPhases,
         " for the product of its entries");
  }
  const Shape size = layer.op == Op::kTransposedConv
                         ? transposed_size(layer, input)
                         : Shape{conv_axis(graph, layer, 0).pooled, conv_axis(graph, layer, 1).pooled};
  return {input[0], size[0], size[1], channels};
}

Shape sum_shape(const Graph& graph, const Layer& layer) {
  const Shape &a = image_shape(graph, layer.inputs[0], "the first input"),
              &b = image_shape(graph, layer.inputs[1], "the second input");
  Shape sum = a;
  for (size_t axis = 0; axis < 4; ++axis) {
    if (a[axis] != b[axis] && (axis == 3 || (a[axis] != 1 && b[axis] != 1)))
      fail("shapes ", a, " and ", b, " do not match");
    if (a[axis] == 1) sum[axis] = b[axis];
  }
  return sum;
}

Shape concat_shape(const Graph& graph, const Layer& layer) {
  Shape joined = image_shape(graph, layer.inputs[0], "an input");
  joined[3] = 0;
  for (int input : layer.inputs) {
    const Shape& shape = image_shape(graph, input, "an input");
    if (!std::equal(shape.begin(), shape.end() - 1, joined.begin())) {
      fail("shapes ", graph.shape(layer.inputs[0]), " and ", shape, " may differ only in their channels");
    }
    joined[3] += shape[3];
  }
  return joined;
}

Shape output_shape(const Graph& graph, Layer& layer) {
  switch (layer.op) {
    case Op::kPool:
    case Op::kMaxPool:
      return pool_shape(graph, layer);
    case Op::kUnpool:
      return unpool_shape(graph, layer);
    case Op::kConv:
    case Op::kDepthwise:
    case Op::kTransposedConv:
      return conv_shape(graph, layer);
    case Op::kAdd:
      return sum_shape(graph, layer);
    case Op::kConcat:
      return concat_shape(graph, layer);
    default:
      break;
  }
  Shape shape = image_shape(graph, layer.inputs[0], "the input");
  if (layer.inputs.size() > 1) {
    const int64_t count = count_elements(graph.shape(layer.inputs[1]));
    if (count != 1 && count != shape[3])
      fail("the input has ", shape[3], " channels, but the constant has ", count);
  }
  for (size_t axis = 0; axis < 4; ++axis) {
    if (layer.op == Op::kPad) shape[axis] += layer.pad_before[axis] + layer.pad_after[axis];
    if (layer.op != Op::kSlice) continue;
    const Range range = slice_range(layer.slice[axis], shape[axis]);
    shape[axis] = range.end - range.begin;
  }
  return shape;
}

}  // namespace

void infer_shapes(Graph& graph) {
  for (Layer& layer : graph.layers) {
    naming(layer.name, [&] {
      for (int input : layer.inputs) count_elements(graph.shape(input), kMaxTensorElements);
      const Shape shape = output_shape(graph, layer);
      count_elements(shape, kMaxTensorElements);
      for (int output : layer.outputs) graph.tensors[output].spec.shape = shape;
    });
  }
}

Axis conv_axis(const Graph& graph, const Layer& layer, size_t axis) {
  const int64_t input = graph.shape(layer.inputs[0])[axis + 1];
  if (layer.op != Op::kTransposedConv) return shrinking_axis(layer.window, axis, input);
  return growing_axis(layer.window, axis, input, graph.shape(layer.outputs[0])[axis + 1]);
}

Range slice_range(const SliceBounds& bounds, int64_t size) {
  if (bounds.must_fit && (bounds.begin > size || (bounds.end > size && bounds.end != SliceBounds().end))) {
    fail("the slice from ", bounds.begin, " to ", bounds.end, " does not fit an axis of size ", size);
  }
  const auto resolve = [size](int64_t bound) {
    return std::clamp<int64_t>(bound < 0 ? bound + size : bound, 0, size);
  };
  return {resolve(bounds.begin), std::max(resolve(bounds.begin), resolve(bounds.end))};
}

bool transposes_to(const WindowOptions& window, size_t axis, int64_t input, int64_t output) {
  const int64_t stride = window.stride[axis];
  return output > 0 &&
         input == (window.padding == Padding::kSame ? ceil_div(output, stride)
                                                    : floor_div(output - window.kernel[axis], stride) + 1);
}

}  // namespace tflite_ops
