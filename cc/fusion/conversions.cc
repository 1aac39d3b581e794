#include "fusion/conversions.h"

#include <algorithm>
#include <map>
#include <set>

#include "fusion/groups/row_map.h"
#include "fusion/rules.h"
#include "kernels/i8/kernels.h"
#include "kernels/table.h"

namespace tflite_ops {
namespace {

Numbers numbers_of(const Node& node, const Tensors& tensors) {
  const bool is_quantized =
      tensors.spec(node.inputs[0]).is_quantized() || tensors.spec(node.outputs[0]).is_quantized();
  return is_quantized ? node.layer->numbers(node, tensors) : Numbers::kAny;
}

// The kernels multiply only one of int8 and uint8. A tensor of the other type gets a twin, whose levels
// differ by 128, and is itself written or read only at the graph's ends.
class Converter {
 public:
  explicit Converter(const Graph& graph) : graph_(graph), result_{graph.tensors} {
    for (const Node& node : graph.nodes)
      read_as_indices_.insert(node.inputs.begin() + node.images, node.inputs.end());
  }

  Graph convert() {
    for (const Node& node : graph_.nodes) add(node);
    return std::move(result_);
  }

 private:
  void add(Node node) {
    const Numbers numbers = numbers_of(node, graph_.tensors);
    const bool is_in_float = numbers == Numbers::kReals || numbers == Numbers::kLevelsAsFloats;
    const bool ignores_scales = numbers == Numbers::kLevelsAsFloats;
    for (size_t i = 0; i < node.images; ++i) {
      const int given = node.inputs[i];
      if (needs_twin(given) && !twins_.contains(given)) add_conversion(node, given, twin_of(given));
      node.inputs[i] = is_in_float ? new_floats(given) : twin_of(given);
      if (is_in_float) add_conversion(node, twin_of(given), node.inputs[i], ignores_scales);
    }
    const int output = node.outputs[0];
    const bool is_rounded = is_in_float && graph_.tensors.spec(output).is_quantized();
    node.outputs[0] = is_rounded ? new_floats(output) : twin_of(output);
    result_.nodes.push_back(node);
    if (is_rounded) add_conversion(node, node.outputs[0], twin_of(output), ignores_scales);
    if (needs_twin(output) && (!graph_.tensors.is_internal(output) || read_as_indices_.contains(output)))
      add_conversion(node, twin_of(output), output);
  }

  bool needs_twin(int tensor) const {
    const TensorSpec& spec = graph_.tensors.spec(tensor);
    return spec.is_quantized() && spec.type != i8_kernels().levels;
  }

  // The tensor itself, if it needs none.
  int twin_of(int tensor) {
    if (!needs_twin(tensor)) return tensor;
    if (twins_.contains(tensor)) return twins_[tensor];
    TensorSpec spec = graph_.tensors.spec(tensor);
    spec.zero_point += lowest_level(i8_kernels().levels) - lowest_level(spec.type);
    spec.type = i8_kernels().levels;
    return twins_[tensor] = result_.tensors.add({spec});
  }

  int new_floats(int like) {
    return result_.tensors.add({TensorSpec{Type::kFloat32, graph_.tensors.shape(like)}});
  }

  // It counts as a part of the node that needs it.
  void add_conversion(const Node& node, int from, int to, bool ignores_scales = false) {
    result_.nodes.push_back({.name = node.name,
                             .number = node.number,
                             .inputs = {from},
                             .outputs = {to},
                             .layer = std::make_shared<ConversionLayer>(ignores_scales)});
  }

  const Graph& graph_;
  Graph result_;
  std::set<int> read_as_indices_;  // Or as constants.
  std::map<int, int> twins_;
};

}  // namespace

Shape ConversionLayer::output_shape(const Node& node, const Tensors& tensors) const {
  return tensors.image_shape(node.inputs[0]);
}

Work ConversionLayer::unfused_work(const Node& node, const Tensors& tensors) const {
  return pass_over(tensors, node);
}

Numbers ConversionLayer::numbers(const Node& node, const Tensors& tensors) const {
  const bool has_floats =
      !tensors.spec(node.inputs[0]).is_quantized() || !tensors.spec(node.outputs[0]).is_quantized();
  return has_floats ? Numbers::kLevels : levels_if_exact(node, tensors);
}

void ConversionLayer::fuse(const Node& node, Fuser& fuser) const {
  const TensorSpec from = fuser.tensors().spec(node.inputs[0]);
  const TensorSpec to = fuser.tensors().spec(node.outputs[0]);
  if (from.type == to.type) return fuse_pointwise(fuser, node, {.kind = PointwiseKind::kClamp});

  const I8Kernels& kernels = i8_kernels();
  // A pool's tensors have any rank.
  const int64_t count =
      count_elements(from.shape) / std::max<int64_t>(fuser.tensors().rows(node.inputs[0]), 1);
  const Quantization levels =
      ignores_scales_ ? Quantization{} : (from.is_quantized() ? from : to).quantization();
  const auto add = [&](const char* name, const RowMapGroup::Map& map) {
    fuser.add(RowMapGroup(name, node.inputs[0], map), node);
  };
  if (!from.is_quantized()) {
    add("quantize", [&kernels, count, levels](const void* input, void* output, void*) {
      kernels.quantize(static_cast<const float*>(input), static_cast<uint8_t*>(output), count, levels);
    });
  } else if (!to.is_quantized()) {
    add("dequantize", [&kernels, count, levels](const void* input, void* output, void*) {
      kernels.dequantize(static_cast<const uint8_t*>(input), static_cast<float*>(output), count, levels);
    });
  } else {
    add("flip signs", [&kernels, count](const void* input, void* output, void*) {
      kernels.flip(static_cast<const uint8_t*>(input), static_cast<uint8_t*>(output), count);
    });
  }
}

Graph with_conversions(const Graph& graph) {
  const auto takes_any = [&](const Node& node) { return numbers_of(node, graph.tensors) == Numbers::kAny; };
  return std::all_of(graph.nodes.begin(), graph.nodes.end(), takes_any) ? graph : Converter(graph).convert();
}

Numbers levels_if_exact(const Node& node, const Tensors& tensors, float factor) {
  for (size_t i = 0; i < node.images; ++i) {
    const double gain =
        double{factor} * tensors.spec(node.inputs[i]).scale / tensors.spec(node.outputs[0]).scale;
    if (!(gain < kMostGain)) return Numbers::kReals;
  }
  return Numbers::kLevels;
}

}  // namespace tflite_ops
