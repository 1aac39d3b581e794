#include "fusion/groups/conv.h"

#include <algorithm>

#include "base/denormals.h"
#include "fusion/groups/float_weights.h"
#include "fusion/groups/quantized.h"
#include "fusion/schedule.h"
#include "kernels/table.h"
#include "ops/conv/direct.h"
#include "ops/conv/sparse.h"
#include "ops/conv/winograd.h"
#include "ops/quantized/conv.h"

namespace tflite_ops {
namespace {

// With fewer, the threads' shares would be too uneven.
constexpr int64_t kLeastChannelParts = 6;

// How a convolution's work in one image is cut: into `count` bands, each `size` of what its `run` counts.
struct Banding {
  int64_t count;
  int64_t size;
  Reach output;
};

template <class Form>
Banding banding_of(const Form& conv) {
  const ConvAxis& y = conv.spec().y;
  const int64_t rows = conv.spec().kind == ConvKind::kTransposed && y.spreads_exactly() ? y.stride : 1;
  return {.count = y.output / rows, .size = rows, .output = Reach::own_rows(rows)};
}

Banding banding_of(const WinogradConv& conv) {
  return {.count = conv.tile_rows_per_image(),
          .size = 1,
          .output = conv.tile_rows_are_bands() ? Reach::own_rows(conv.tile_height()) : Reach::any_row()};
}

std::vector<int> tensors_of(const std::vector<Use>& uses) {
  std::vector<int> tensors;
  for (const Use& use : uses) tensors.push_back(use.tensor);
  return tensors;
}

bool is_large(const Tensors& tensors, int tensor) {
  return count_bytes(tensors.spec(tensor)) > profile().caches.cold_bytes;
}

// Threads that share rows each read all the weights. Where those outweigh the rows, they share channels.
template <class Form>
Split split_of(const Form& conv, const ConvGroup& group, const Tensors& tensors) {
  if constexpr (std::is_same_v<Form, DirectConv> || std::is_same_v<Form, WinogradConv>) {
    const bool is_heavy = outweighs(conv.weight_bytes(), pass_over(tensors, group.sources, group.outputs));
    return is_heavy && conv.channel_parts() >= kLeastChannelParts ? Split::kChannels : Split::kColumns;
  } else {
    return Split::kNone;
  }
}

// Runs any form of convolution.
template <class Form>
class ConvStep : public Step {
 public:
  ConvStep(const char* name, const ConvGroup& group, const Tensors& tensors, std::shared_ptr<Form> conv,
           const std::vector<Use>& sources)
      : conv_(std::move(conv)),
        sources_(tensors_of(sources)),
        residual_(group.residual),
        banding_(banding_of(*conv_)),
        reads_cold_input_(!tensors.is_internal(sources[0].tensor) && is_large(tensors, sources[0].tensor)),
        has_large_residual_(residual_ != kNoTensor && is_large(tensors, residual_)),
        has_large_output_(is_large(tensors, group.outputs[0])) {
    const int64_t images = tensors.shape(group.outputs[0])[kBatch];
    kernel = name;
    reads = sources;
    const auto is_residual = [&](const Use& use) { return use.tensor == residual_; };
    if (std::none_of(sources.begin(), sources.end(), is_residual)) overwritable = residual_;
    if (residual_ != kNoTensor) reads.push_back({residual_, banding_.output});
    writes = {{group.outputs[0], banding_.output}};
    bands = images * banding_.count;
    split = split_of(*conv_, group, tensors);
    scratch_bytes = sources_.bytes() + conv_->scratch_bytes();
    weight_bytes = conv_->weight_bytes();
    products = static_cast<double>(images) * group.spec.products();
  }

  void run(const TaskMemory& memory, Range range) const override {
    [[maybe_unused]] const FlushDenormals flush;
    const ConvData data = {.sources = sources_.fill(memory),
                           .residual = memory.rows(residual_),
                           .output = memory.rows(writes[0].tensor),
                           .scratch = static_cast<char*>(memory.scratch()) + sources_.bytes(),
                           .source_is_cold = reads_cold_input_,
                           .residual_is_cold = has_large_residual_ && !memory.read_soon(residual_),
                           .output_is_cold = has_large_output_ && !memory.read_soon(writes[0].tensor),
                           .columns = split == Split::kColumns ? memory.share() : Share{},
                           .channels = split == Split::kChannels ? memory.share() : Share{}};
    conv_->run(data, {range.begin * banding_.size, range.end * banding_.size});
  }

 protected:
  std::shared_ptr<Form> conv_;

 private:
  SourceTable sources_;
  int residual_;
  Banding banding_;
  bool reads_cold_input_, has_large_residual_, has_large_output_;
};

// A convolution whose weights or bias only exist once the nodes before it have run.
class RepackingConvStep final : public ConvStep<DirectConv> {
 public:
  RepackingConvStep(const ConvGroup& group, const Tensors& tensors, std::shared_ptr<DirectConv> conv,
                    const std::vector<Use>& sources)
      : ConvStep(group.kernel, group, tensors, std::move(conv), sources),
        weights_(group.weights),
        bias_(group.bias) {
    reads.push_back({weights_, Reach::any_row()});
    if (bias_ != kNoTensor) reads.push_back({bias_, Reach::any_row()});
  }

  void begin(const TaskMemory& memory, ThreadPool&) override {
    conv_->pack(memory.rows(weights_).row(0), memory.rows(bias_).row(0));
  }

 private:
  int weights_, bias_;
};

// A 1x1 convolution whose weights are scaled anew for each frame.
class GatedConvStep final : public ConvStep<DirectConv> {
 public:
  GatedConvStep(const ConvGroup& group, const Tensors& tensors, std::shared_ptr<DirectConv> conv,
                const std::vector<Use>& sources)
      : ConvStep(group.kernel, group, tensors, std::move(conv), sources),
        gate_(group.gate),
        constants_(float_weights(group, tensors)),
        scaled_(constants_.weights.all().size()) {
    reads.push_back({gate_, Reach::any_row()});
  }

  void begin(const TaskMemory& memory, ThreadPool&) override {
    [[maybe_unused]] const FlushDenormals flush;
    const ConvSpec& spec = conv_->spec();
    const Clamp unbounded;
    f32_kernels().arithmetic(Arithmetic::kMultiply, true)({.first = constants_.weights.all().data(),
                                                           .second = memory.rows(gate_).row(0),
                                                           .first_stride = spec.input_channels(),
                                                           .second_stride = 0,
                                                           .output = scaled_.data(),
                                                           .pixels = spec.channels,
                                                           .channels = spec.input_channels(),
                                                           .min = unbounded.min,
                                                           .max = unbounded.max});
    conv_->pack(scaled_.data(), constants_.bias.data());
  }

 private:
  int gate_;
  FloatWeights constants_;
  std::vector<float> scaled_;
};

// The first half of a sparse convolution.
class ListValuesStep final : public Step {
 public:
  ListValuesStep(const UnpoolGroup& unpool, std::shared_ptr<SparseConv> conv, int lists)
      : conv_(std::move(conv)), name_(unpool.name) {
    kernel = "list values";
    needs_linear_rows = true;
    reads = {{unpool.values, Reach::own_rows()}, {unpool.indices, Reach::own_rows()}};
    writes = {{lists, Reach::own_rows()}};
    bands = pooled_rows(conv_->geometry());
  }

  void run(const TaskMemory& memory, Range rows) const override {
    naming(name_, [&] {
      conv_->list_values(memory.rows(reads[0].tensor), memory.rows(reads[1].tensor),
                         memory.rows(writes[0].tensor), rows);
    });
  }

 private:
  std::shared_ptr<SparseConv> conv_;
  const char* name_;
};

Reach source_reach(const ConvSpec& spec) {
  if (spec.kind != ConvKind::kTransposed) return Reach::of_window(spec.y);
  return spec.y.spreads_exactly() ? Reach::own_rows() : Reach::any_row();
}

std::vector<Use> sources_with_margins(const ConvGroup& group, Margins margins, Schedule& schedule) {
  std::vector<Use> sources;
  for (int source : group.sources) {
    const int tensor = margins.any() ? schedule.with_room_for_margins(source) : source;
    sources.push_back({tensor, source_reach(group.spec), margins});
  }
  return sources;
}

void add_quantized_step(const ConvGroup& group, Schedule& schedule) {
  const Tensors& tensors = schedule.tensors;
  auto conv = std::make_shared<QuantizedConv>(group.spec, quantized_operands(group, tensors));
  const std::vector<Use> sources = sources_with_margins(group, conv->margins(), schedule);
  auto step = std::make_unique<ConvStep<QuantizedConv>>(group.kernel, group, tensors, conv, sources);
  if (conv->repeats_outputs()) step->overwritable = kNoTensor;
  step->products = group.work(tensors).products;
  schedule.add(std::move(step));
}

// A depthwise layer after one whose channels threads share finds those same channels in each thread's cache.
bool follows_shared_channels(const DirectConv& conv, int source, const Steps& before) {
  if (conv.spec().kind != ConvKind::kDepthwise || conv.channel_parts() < kLeastChannelParts || before.empty())
    return false;
  return before.back()->split == Split::kChannels && before.back()->writes[0].tensor == source;
}

void add_direct_step(const ConvGroup& group, Schedule& schedule) {
  const Tensors& tensors = schedule.tensors;
  auto conv = std::make_shared<DirectConv>(group.spec);
  const std::vector<Use> sources = sources_with_margins(group, conv->margins(), schedule);
  if (!group.has_fixed_weights(tensors))
    return schedule.add(std::make_unique<RepackingConvStep>(group, tensors, conv, sources));
  if (group.gate != kNoTensor)
    return schedule.add(std::make_unique<GatedConvStep>(group, tensors, conv, sources));
  const FloatWeights constants = float_weights(group, tensors);
  conv->pack(constants.weights.all().data(), constants.bias.data());
  auto step = std::make_unique<ConvStep<DirectConv>>(group.kernel, group, tensors, conv, sources);
  if (follows_shared_channels(*conv, sources[0].tensor, schedule.steps)) step->split = Split::kChannels;
  schedule.add(std::move(step));
}

void add_winograd_step(const ConvGroup& group, Schedule& schedule) {
  const Tensors& tensors = schedule.tensors;
  const FloatWeights constants = float_weights(group, tensors);
  auto conv =
      std::make_shared<WinogradConv>(group.spec, constants.weights.all().data(), constants.bias.data());
  std::vector<Use> sources;
  Reach reach = Reach::of_window(group.spec.y);
  reach.step = conv->tile_rows_are_bands() ? conv->tile_height() : 0;
  reach.count += conv->tile_height() - 1;
  constexpr Reach kDoubledReach = {.step = 1, .first = -1, .count = 3};
  for (size_t i = 0; i < group.sources.size(); ++i)
    sources.push_back({group.sources[i], group.spec.doubled_source == i ? kDoubledReach : reach});
  schedule.add(std::make_unique<ConvStep<WinogradConv>>("winograd conv", group, tensors, conv, sources));
}

void add_sparse_steps(const ConvGroup& group, Schedule& schedule) {
  Tensors& tensors = schedule.tensors;
  const FloatWeights constants = float_weights(group, tensors);
  auto conv = std::make_shared<SparseConv>(group.unpool->make_op(tensors), group.spec,
                                           constants.weights.all().data(), constants.bias.data());
  const Geometry& g = conv->geometry();
  const int lists = tensors.add({TensorSpec{Type::kUint8, {g.images, g.y.pooled, 1, conv->list_bytes()}}});
  schedule.add(std::make_unique<ListValuesStep>(*group.unpool, conv, lists));
  const std::vector<Use> sources = {{lists, Reach::any_row()}};
  schedule.add(std::make_unique<ConvStep<SparseConv>>("sparse conv", group, tensors, conv, sources));
}

}  // namespace

ConvGroup ConvGroup::passing_through(const Tensors& tensors, int image) {
  const Shape& shape = tensors.shape(image);
  ConvGroup group;
  group.sources = {image};
  group.spec.kind = ConvKind::kDepthwise;
  group.spec.y = {.input = shape[kHeight], .output = shape[kHeight]};
  group.spec.x = {.input = shape[kWidth], .output = shape[kWidth]};
  group.spec.sources = {ChannelSpan::all(shape[kChannels])};
  group.spec.channels = shape[kChannels];
  if (tensors.spec(image).is_quantized()) group.roundings = {{0, tensors.spec(image).quantization()}};
  return group;
}

std::vector<int> ConvGroup::reads() const {
  std::vector<int> tensors = unpool ? unpool->reads() : sources;
  tensors.insert(tensors.end(), {residual, weights, bias, gate});
  return tensors;
}

std::vector<int> ConvGroup::gapless() const {
  return {weights, bias, gate, unpool ? unpool->indices : kNoTensor};
}

bool ConvGroup::takes_winograds_form(const Tensors& tensors) const {
  return !is_quantized() && !unpool && has_fixed_weights(tensors) && WinogradConv::suits(spec);
}

Work ConvGroup::work(const Tensors& tensors) const {
  Work work = pass_over(tensors, reads(), outputs);
  if (weights == kNoTensor) return work;
  work.products = static_cast<double>(tensors.shape(outputs[0])[kBatch]) * spec.products();
  if (is_quantized()) {
    work.products *= QuantizedConv::relative_cost(spec);
  } else if (unpool) {
    work.products *= SparseConv::kRelativeCost;
  } else if (takes_winograds_form(tensors)) {
    work.products *= WinogradConv::relative_cost(spec);
  }
  return work;
}

void ConvGroup::add_steps(Schedule& schedule) const {
  if (is_quantized()) return add_quantized_step(*this, schedule);
  if (unpool) return add_sparse_steps(*this, schedule);
  if (takes_winograds_form(schedule.tensors)) return add_winograd_step(*this, schedule);
  add_direct_step(*this, schedule);
}

}  // namespace tflite_ops
