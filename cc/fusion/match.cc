#include "fusion/match.h"

#include <algorithm>
#include <cstring>
#include <list>
#include <map>

#include "fusion/shapes.h"
#include "ops/sparse_conv.h"

namespace tflite_ops {
namespace {

using Kind = Group::Kind;

ChannelSpan all_channels(const Graph& graph, int tensor) {
  return {0, graph.shape(tensor)[3], graph.shape(tensor)[3]};
}

Group assembly_of(const Graph& graph, int tensor) {
  Group group;
  const Shape& shape = graph.shape(tensor);
  for (size_t axis = 0; axis < 3; ++axis) group.assembly.axes[axis] = {shape[axis], shape[axis]};
  group.assembly.sources = {all_channels(graph, tensor)};
  group.assembly.channels = shape[3];
  group.sources = {tensor};
  return group;
}

bool keeps_pixels(const AssembleSpec& assembly) {
  return std::all_of(assembly.axes.begin(), assembly.axes.end(),
                     [](const auto& axis) { return axis.identity(); });
}

bool is_whole(const ChannelSpan& span) { return span.count == span.pixel_stride; }

bool has_activation(const Group& group) { return group.conv.clamp.active() || !group.conv.slopes.empty(); }

class Matcher {
 public:
  explicit Matcher(Graph& graph) : graph_(graph) {
    for (const Layer& layer : graph.layers) {
      for (int input : layer.inputs) readers_[input].push_back(&layer);
    }
  }

  std::vector<Group> groups() {
    for (Layer& layer : graph_.layers) naming(layer.name, [&] { take(layer); });
    return live_groups();
  }

 private:
  using Place = std::list<Group>::iterator;

  void take(Layer& layer) {
    switch (layer.op) {
      case Op::kPool:
      case Op::kMaxPool:
        return take_pool(layer);
      case Op::kUnpool:
        return add(window_group(Kind::kUnpool, layer), layer);
      case Op::kConv:
      case Op::kDepthwise:
      case Op::kTransposedConv:
        return take_conv(layer);
      case Op::kAdd:
        return take_sum(layer);
      case Op::kPad:
        return take_pad(layer);
      case Op::kSlice:
        return take_slice(layer);
      case Op::kConcat:
        return take_concat(layer);
      default:
        return take_elementwise(layer);
    }
  }

  // Makes a group that ends with `layer` the last so far.
  void add(Group group, const Layer& layer) {
    if (!group.head) group.head = &layer;
    group.nodes.push_back(layer.node);
    group.outputs = layer.outputs;
    append(std::move(group));
  }

  void append(Group group) {
    const Place place = groups_.insert(groups_.end(), std::move(group));
    for (int output : place->outputs) producers_[output] = place;
  }

  const Group* producer(int tensor, Kind kind) const {
    const auto found = producers_.find(tensor);
    return found != producers_.end() && found->second->kind == kind ? &*found->second : nullptr;
  }

  // The convolution that makes `tensor`, if nothing but its one reader will miss the tensor.
  const Group* open_conv(int tensor) {
    const bool private_tensor =
        graph_.tensors[tensor].role == Tensor::Role::kInternal && readers_[tensor].size() == 1;
    return private_tensor ? producer(tensor, Kind::kConv) : nullptr;
  }

  bool takes_addend(int tensor) {
    const Group* group = open_conv(tensor);
    return group && group->residual == kNoTensor && !has_activation(*group);
  }

  // Takes the producer of `tensor` out of the list to be extended or, if it cannot be, starts a group that
  // passes the tensor through.
  Group extend(int tensor, bool can) {
    if (can) {
      const Place place = producers_.extract(tensor).mapped();
      Group group = std::move(*place);
      groups_.erase(place);
      return group;
    }
    const Shape& shape = graph_.shape(tensor);
    Group group;
    group.kind = Kind::kConv, group.sources = {tensor};
    group.conv.kind = ConvKind::kDepthwise, group.conv.sources = {all_channels(graph_, tensor)};
    group.conv.y = {shape[1], shape[1]}, group.conv.x = {shape[2], shape[2]}, group.conv.channels = shape[3];
    return group;
  }

  static void absorb(Group& group, const Group& other) {
    group.nodes.insert(group.nodes.end(), other.nodes.begin(), other.nodes.end());
  }

  static Group window_group(Kind kind, const Layer& layer) {
    Group group;
    group.kind = kind, group.sources = layer.inputs;
    return group;
  }

  void take_pool(Layer& layer) {
    if (layer.op == Op::kMaxPool)
      layer.outputs.push_back(graph_.add_tensor({Type::kInt32, graph_.shape(layer.outputs[0])}));
    const int indices = layer.outputs[1];
    const auto reads_offsets = [indices](const Layer* reader) {
      return reader->op == Op::kUnpool && reader->window.index == IndexConvention::kWindow &&
             reader->inputs[0] != indices;
    };
    if (graph_.tensors[indices].role == Tensor::Role::kInternal &&
        layer.window.index == IndexConvention::kWindow && count_elements(layer.window.kernel) <= 256 &&
        std::all_of(readers_[indices].begin(), readers_[indices].end(), reads_offsets)) {
      graph_.tensors[indices].spec.type = Type::kUint8;
    }
    add(window_group(Kind::kPool, layer), layer);
  }

  void take_conv(const Layer& layer) {
    Group group;
    group.kind = Kind::kConv, group.sources = {layer.inputs[0]}, group.weights = layer.inputs[1];
    if (layer.inputs.size() > 2) group.bias = layer.inputs[2];
    ConvSpec& conv = group.conv;
    conv.kind = layer.op == Op::kConv        ? ConvKind::kDense
                : layer.op == Op::kDepthwise ? ConvKind::kDepthwise
                                             : ConvKind::kTransposed;
    conv.y = conv_axis(graph_, layer, 0), conv.x = conv_axis(graph_, layer, 1);
    conv.sources = {all_channels(graph_, layer.inputs[0])};
    conv.channels = graph_.shape(layer.outputs[0])[3];
    conv.clamp = layer.window.activation;
    absorb_padding(group);
    absorb_unpool(group);
    if (!group.unpool) absorb_channels(group);
    add(std::move(group), layer);
  }

  void absorb_padding(Group& group) {
    const Group* pad = producer(group.sources[0], Kind::kAssemble);
    if (!pad || pad->head->op != Op::kPad || group.conv.kind == ConvKind::kTransposed) return;
    const auto& [batch, y, x] = pad->assembly.axes;
    if (!batch.identity() || pad->sources.size() != 1 || y.input == 0 || x.input == 0) return;
    group.conv.y.full = y.input, group.conv.y.pad -= y.offset;
    group.conv.x.full = x.input, group.conv.x.pad -= x.offset;
    group.sources = pad->sources;
    absorb(group, *pad);
  }

  void absorb_channels(Group& group) {
    const Group* join = producer(group.sources[0], Kind::kAssemble);
    if (!join || !keeps_pixels(join->assembly) || group.conv.kind == ConvKind::kDepthwise) return;
    const std::vector<ChannelSpan>& spans = join->assembly.sources;
    if (std::any_of(spans.begin(), spans.end(),
                    [](const ChannelSpan& span) { return span.pixel_stride == 0 || span.count == 0; }))
      return;
    group.sources = join->sources, group.conv.sources = spans;
    absorb(group, *join);
  }

  void absorb_unpool(Group& group) {
    const Group* unpool = producer(group.sources[0], Kind::kUnpool);
    if (!unpool) return;
    const WindowOptions& window = unpool->head->window;
    if (window.layout != Layout::kChannelsLast || window.activation.active()) return;
    if (!SparseConv::suits(
            plan_unpool(window, graph_.spec(unpool->sources[0]), graph_.spec(unpool->sources[1])).geometry,
            group.conv))
      return;
    group.unpool = unpool->head, group.sources = unpool->sources;
    absorb(group, *unpool);
  }

  int broadcast(int tensor, const Layer& layer) {
    const Shape shape = graph_.shape(layer.outputs[0]);
    if (graph_.shape(tensor) == shape) return tensor;
    Group group = assembly_of(graph_, tensor);
    for (size_t i = 0; i < 3; ++i) {
      AssembleSpec::Span& axis = group.assembly.axes[i];
      axis.output = shape[i], axis.step = axis.input == axis.output;
    }
    group.head = &layer, group.outputs = {graph_.add_tensor({Type::kFloat32, shape})};
    append(group);
    return group.outputs[0];
  }

  void take_sum(const Layer& layer) {
    int base = broadcast(layer.inputs[0], layer), residual = broadcast(layer.inputs[1], layer);
    // Of two convolutions the later one adds, so that the order of the rest stays as it is.
    if (takes_addend(residual) &&
        (!takes_addend(base) || open_conv(residual)->nodes.back() > open_conv(base)->nodes.back())) {
      std::swap(base, residual);
    }
    Group group = extend(base, takes_addend(base));
    const Group* pad = producer(residual, Kind::kAssemble);
    if (pad && keeps_pixels(pad->assembly) && pad->sources.size() == 2 && pad->sources[1] == kNoTensor &&
        is_whole(pad->assembly.sources[0])) {
      residual = pad->sources[0];
      absorb(group, *pad);
    }
    group.residual = residual, group.conv.residual_channels = graph_.shape(residual)[3];
    group.conv.clamp = layer.window.activation;
    add(std::move(group), layer);
  }

  void take_elementwise(const Layer& layer) {
    const int input = layer.inputs[0];
    const Group* before = open_conv(input);
    // A shift joins the bias, which weights that change from run to run would bring along anew.
    const bool fixed = before && graph_.is_fixed(before->weights) && graph_.is_fixed(before->bias);
    Group group = extend(input, before && !has_activation(*before) && layer.op != Op::kScale &&
                                    (layer.op != Op::kShift || fixed));
    if (layer.op == Op::kScale) group.weights = layer.inputs[1];
    if (layer.op == Op::kShift) group.shifts.push_back(layer.inputs[1]);
    if (layer.op == Op::kPrelu)
      group.conv.slopes = constant_values(graph_, layer.inputs[1], group.conv.channels);
    group.conv.clamp = layer.window.activation;
    add(std::move(group), layer);
  }

  void take_pad(const Layer& layer) {
    Group group = assembly_of(graph_, layer.inputs[0]);
    const Shape& shape = graph_.shape(layer.outputs[0]);
    for (size_t i = 0; i < 3; ++i)
      group.assembly.axes[i].output = shape[i], group.assembly.axes[i].offset = -layer.pad_before[i];
    const auto add_zeros = [&](size_t place, int64_t count) {
      if (count == 0) return;
      group.sources.insert(group.sources.begin() + place, kNoTensor);
      group.assembly.sources.insert(group.assembly.sources.begin() + place, {0, count, 0});
    };
    add_zeros(1, layer.pad_after[3]), add_zeros(0, layer.pad_before[3]);
    group.assembly.channels = shape[3];
    add(std::move(group), layer);
  }

  void take_slice(const Layer& layer) {
    const int input = layer.inputs[0];
    const Shape &from = graph_.shape(input), &to = graph_.shape(layer.outputs[0]);
    const auto begin = [&](size_t axis) { return slice_range(layer.slice[axis], from[axis]).begin; };
    const Group* before = open_conv(input);
    if (before && before->residual == kNoTensor && from[0] == to[0] && from[3] == to[3]) {
      // A convolution need not compute what is cropped away.
      Group group = extend(input, true);
      const auto crop = [&](Axis& axis, size_t i) {
        const bool transposed = group.conv.kind == ConvKind::kTransposed;
        (transposed ? axis.full : axis.pooled) = to[i];
        axis.pad += transposed ? begin(i) : -begin(i) * axis.stride;
      };
      crop(group.conv.y, 1), crop(group.conv.x, 2);
      return add(std::move(group), layer);
    }
    Group group = assembly_of(graph_, input);
    for (size_t i = 0; i < 3; ++i)
      group.assembly.axes[i].output = to[i], group.assembly.axes[i].offset = begin(i);
    group.assembly.sources = {{begin(3), to[3], from[3]}};
    group.assembly.channels = to[3];
    add(std::move(group), layer);
  }

  void take_concat(const Layer& layer) {
    Group group = assembly_of(graph_, layer.inputs[0]);
    group.sources = layer.inputs;
    for (size_t i = 1; i < layer.inputs.size(); ++i)
      group.assembly.sources.push_back(all_channels(graph_, layer.inputs[i]));
    group.assembly.channels = graph_.shape(layer.outputs[0])[3];
    add(std::move(group), layer);
  }

  // Drops the groups that all their readers have absorbed, and those with nothing to write.
  std::vector<Group> live_groups() {
    std::vector<bool> needed;
    for (const Tensor& tensor : graph_.tensors) needed.push_back(tensor.role == Tensor::Role::kOutput);
    std::vector<Group> live;
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
      if (std::none_of(group->outputs.begin(), group->outputs.end(),
                       [&](int output) { return needed[output]; }))
        continue;
      if (count_elements(graph_.shape(group->outputs[0])) == 0) continue;
      std::vector<int> reads = group->sources;
      reads.insert(reads.end(), {group->residual, group->weights, group->bias});
      for (int tensor : reads) {
        if (tensor != kNoTensor) needed[tensor] = true;
      }
      live.push_back(std::move(*group));
    }
    std::reverse(live.begin(), live.end());
    return live;
  }

  Graph& graph_;
  std::map<int, std::vector<const Layer*>> readers_;
  std::list<Group> groups_;
  std::map<int, Place> producers_;
};

}  // namespace

std::vector<Group> match(Graph& graph) { return Matcher(graph).groups(); }

Group copy_of(Graph& graph, int tensor) {
  Group group = assembly_of(graph, tensor);
  group.outputs = {graph.add_tensor(graph.spec(tensor))};
  return group;
}

std::vector<float> constant_values(const Graph& graph, int tensor, int64_t count) {
  const Tensor& constant = graph.tensors[tensor];
  std::vector<float> values(count_elements(constant.spec.shape));
  // A model's buffers need not be aligned.
  if (constant.spec.type == Type::kFloat32) {
    std::memcpy(values.data(), constant.constant, values.size() * sizeof(float));
  } else {
    std::vector<Half> halves(values.size());
    std::memcpy(halves.data(), constant.constant, halves.size() * sizeof(Half));
    std::transform(halves.begin(), halves.end(), values.begin(), to_float);
  }
  if (values.size() == 1) values.resize(count, values[0]);
  return values;
}

}  // namespace tflite_ops
