#include "fusion/step.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/denormals.h"
#include "ops/pool.h"
#include "ops/sparse_conv.h"
#include "ops/winograd_conv.h"

namespace tflite_ops {
namespace {

int64_t count_rows(const Graph& graph, int tensor) { return graph.shape(tensor)[0] * graph.shape(tensor)[1]; }

bool tiles_exactly(const Axis& axis) {
  return axis.pad == 0 && axis.full == axis.pooled * axis.stride &&
         (axis.kernel - 1) * axis.dilation < axis.stride;
}

bool is_image(const WindowOptions& window) {
  return window.layout == Layout::kChannelsLast && window.kernel.size() == 2;
}

void* start_of(const Frame& frame, int tensor) { return frame.rows(tensor).row<void>(0); }

// The rows of a step's first `count` reads, which go at the start of its scratch memory.
int64_t source_table_bytes(size_t count) { return round_up(count * sizeof(Rows), kCacheLine); }

Rows* source_table(const Frame& frame, const std::vector<int>& sources) {
  auto* table = static_cast<Rows*>(frame.scratch());
  for (size_t i = 0; i < sources.size(); ++i)
    table[i] = sources[i] == kNoTensor ? Rows{} : frame.rows(sources[i]);
  return table;
}

class PoolStep final : public Step {
 public:
  PoolStep(const Graph& graph, const Group& group)
      : pool_(group.head->window, graph.spec(group.sources[0]), graph.spec(group.outputs[1]).type) {
    kernel = "pool";
    reads = {{group.sources[0], tiles_exactly(pool_.plan().geometry.y)}};
    writes = {{group.outputs[0]}, {group.outputs[1]}};
    if (is_image(group.head->window)) slices = pooled_rows(pool_.plan().geometry);
  }

  void begin(const Frame& frame, ThreadPool& threads) override {
    if (slices == 0) pool_.run(data(frame), threads);
  }
  void run(const Frame& frame, Range rows) const override { pool_.run_rows(data(frame), rows); }

 private:
  WindowData data(const Frame& frame) const {
    return {start_of(frame, reads[0].tensor), start_of(frame, writes[0].tensor),
            start_of(frame, writes[1].tensor)};
  }

  Pool pool_;
};

Unpool unpool_of(const Graph& graph, const Layer& layer) {
  return {layer.window, graph.spec(layer.inputs[0]), graph.spec(layer.inputs[1]), layer.advice};
}

class UnpoolStep final : public Step {
 public:
  UnpoolStep(const Graph& graph, const Group& group)
      : unpool_(unpool_of(graph, *group.head)), name_(group.head->name) {
    kernel = "unpool";
    reads = {{group.sources[0]}, {group.sources[1]}};
    writes = {{group.outputs[0]}};
    if (is_image(group.head->window) && unpool_.splits_into_rows())
      slices = pooled_rows(unpool_.plan().geometry);
  }

  void begin(const Frame& frame, ThreadPool& threads) override {
    if (slices == 0) naming(name_, [&] { unpool_.run(data(frame), threads, false); });
  }
  void run(const Frame& frame, Range rows) const override {
    naming(name_, [&] { unpool_.run_rows(data(frame), rows, frame.read_soon(writes[0].tensor)); });
  }

 private:
  WindowData data(const Frame& frame) const {
    return {start_of(frame, writes[0].tensor), start_of(frame, reads[0].tensor),
            start_of(frame, reads[1].tensor)};
  }

  Unpool unpool_;
  const char* name_;
};

class AssembleStep final : public Step {
 public:
  AssembleStep(const Graph& graph, const Group& group) : spec_(group.assembly), sources_(group.sources) {
    kernel = "copy";
    for (int source : sources_) {
      if (source != kNoTensor)
        reads.push_back({source, spec_.axes[0].identity() && spec_.axes[1].identity()});
    }
    writes = {{group.outputs[0]}};
    slices = count_rows(graph, group.outputs[0]);
    scratch_bytes = source_table_bytes(sources_.size());
  }

  void run(const Frame& frame, Range rows) const override {
    assemble(spec_, source_table(frame, sources_), frame.rows(writes[0].tensor), rows);
  }

 private:
  AssembleSpec spec_;
  std::vector<int> sources_;
};

// How a convolution's work in one image is cut: into `count` slices of `size` of the units that its `run`
// takes.
struct Slicing {
  int64_t count, size = 1;
  bool bands = true;  // Whether a slice is a band of output rows.
};

template <class Op>
Slicing slicing_of(const Op& conv) {
  const ConvSpec& spec = conv.spec();
  if (spec.kind == ConvKind::kTransposed && tiles_exactly(spec.y)) return {spec.y.pooled, spec.y.stride};
  return {spec.output_size(spec.y)};
}

Slicing slicing_of(const WinogradConv& conv) { return {conv.tiles_per_image(), 1, conv.tiles_are_bands()}; }

// Runs any form of convolution.
template <class Op>
class ConvStep : public Step {
 public:
  ConvStep(const Graph& graph, const Group& group, std::shared_ptr<Op> op, const std::vector<Use>& sources)
      : op_(std::move(op)), residual_(group.residual), slicing_(slicing_of(*op_)) {
    const ConvSpec& spec = op_->spec();
    reads = sources;
    for (const Use& source : sources) sources_.push_back(source.tensor);
    if (residual_ != kNoTensor) reads.push_back({residual_, slicing_.bands});
    if (std::count(sources_.begin(), sources_.end(), residual_) == 0) overwritable = residual_;
    writes = {{group.outputs[0], slicing_.bands}};
    slices = graph.shape(group.outputs[0])[0] * slicing_.count;
    scratch_bytes = source_table_bytes(sources.size()) + op_->scratch_bytes();
    weight_bytes = op_->weight_bytes();
    products = static_cast<double>(graph.shape(group.outputs[0])[0] * spec.y.pooled * spec.x.pooled *
                                   spec.channels) *
               static_cast<double>(spec.y.kernel * spec.x.kernel *
                                   (spec.kind == ConvKind::kDepthwise ? 1 : spec.input_channels()));
  }

  void run(const Frame& frame, Range range) const override {
    [[maybe_unused]] const FlushDenormals flush;
    const ConvData data = {source_table(frame, sources_),
                           residual_ == kNoTensor ? Rows{} : frame.rows(residual_),
                           frame.rows(writes[0].tensor),
                           static_cast<char*>(frame.scratch()) + source_table_bytes(sources_.size())};
    op_->run(data, {range.begin * slicing_.size, range.end * slicing_.size});
  }

 protected:
  std::shared_ptr<Op> op_;

 private:
  std::vector<int> sources_;
  int residual_;
  Slicing slicing_;
};

// A convolution whose weights or bias only exist once the nodes before it have run.
class RepackingConvStep final : public ConvStep<Conv> {
 public:
  RepackingConvStep(const Graph& graph, const Group& group, std::shared_ptr<Conv> conv,
                    const std::vector<Use>& sources)
      : ConvStep(graph, group, std::move(conv), sources), weights_(group.weights), bias_(group.bias) {
    reads.push_back({weights_, false});
    if (bias_ != kNoTensor) reads.push_back({bias_, false});
  }

  void begin(const Frame& frame, ThreadPool&) override {
    op_->pack(frame.rows(weights_).row(0), bias_ == kNoTensor ? nullptr : frame.rows(bias_).row(0));
  }

 private:
  int weights_, bias_;
};

class CompressStep final : public Step {
 public:
  CompressStep(const Group& group, std::shared_ptr<SparseConv> conv, int lists)
      : conv_(std::move(conv)), name_(group.unpool->name) {
    kernel = "list values";
    reads = {{group.sources[0]}, {group.sources[1]}};
    writes = {{lists}};
    slices = pooled_rows(conv_->geometry());
  }

  void run(const Frame& frame, Range rows) const override {
    naming(name_, [&] {
      conv_->compress(frame.rows(reads[0].tensor), frame.rows(reads[1].tensor), frame.rows(writes[0].tensor),
                      rows);
    });
  }

 private:
  std::shared_ptr<SparseConv> conv_;
  const char* name_;
};

class StepMaker {
 public:
  StepMaker(Graph& graph, const std::vector<Group>& groups) : graph_(graph) {
    for (const Group& group : groups) {
      if (group.kind == Group::Kind::kPool || group.kind == Group::Kind::kUnpool) {
        gapless_.insert(group.sources.begin(), group.sources.end());
        gapless_.insert(group.outputs.begin(), group.outputs.end());
      }
      gapless_.insert({group.weights, group.bias, group.unpool ? group.sources[1] : kNoTensor});
    }
    for (const Group& group : groups) {
      std::unique_ptr<Step> step = naming(group.head->name, [&] { return make(group); });
      step->nodes = group.nodes;
      steps.push_back(std::move(step));
    }
  }

  Steps steps;

 private:
  std::unique_ptr<Step> make(const Group& group) {
    switch (group.kind) {
      case Group::Kind::kPool:
        return std::make_unique<PoolStep>(graph_, group);
      case Group::Kind::kUnpool:
        return std::make_unique<UnpoolStep>(graph_, group);
      case Group::Kind::kAssemble:
        return std::make_unique<AssembleStep>(graph_, group);
      default:
        if (group.unpool) return make_sparse_conv(group);
        // Winograd's rounding differs from row to row, which would break the ties of flat areas at random.
        return !group.head->precedes_indices && WinogradConv::suits(group.conv) ? make_winograd_conv(group)
                                                                                : make_conv(group);
    }
  }

  std::vector<float> weights_of(const Group& group) const {
    const int64_t channels = group.conv.channels;
    return group.weights == kNoTensor ? std::vector<float>(channels, 1)
                                      : constant_values(graph_, group.weights, channels);
  }

  std::vector<float> bias_of(const Group& group) const {
    std::vector<float> sum(group.conv.channels);
    std::vector<int> terms = group.shifts;
    if (group.bias != kNoTensor) terms.push_back(group.bias);
    for (int term : terms) {
      const std::vector<float> values = constant_values(graph_, term, group.conv.channels);
      std::transform(sum.begin(), sum.end(), values.begin(), sum.begin(), std::plus());
    }
    return sum;
  }

  // The tensor itself if its rows can have margins, or else a copy.
  int with_room_for_margins(int tensor) {
    if (graph_.tensors[tensor].role == Tensor::Role::kInternal && !gapless_.count(tensor)) return tensor;
    if (!copies_.count(tensor)) {
      const Group copy = copy_of(graph_, tensor);
      steps.push_back(make(copy));
      copies_[tensor] = copy.outputs[0];
    }
    return copies_[tensor];
  }

  std::unique_ptr<Step> make_conv(const Group& group) {
    auto conv = std::make_shared<Conv>(group.conv);
    const Margins margins = conv->margins();
    std::vector<Use> sources;
    for (int source : group.sources) {
      sources.push_back(
          {margins.any() ? with_room_for_margins(source) : source, tiles_exactly(group.conv.y), margins});
    }
    std::unique_ptr<Step> step;
    if (graph_.is_fixed(group.weights) && graph_.is_fixed(group.bias)) {
      conv->pack(weights_of(group).data(), bias_of(group).data());
      step = std::make_unique<ConvStep<Conv>>(graph_, group, conv, sources);
    } else {
      step = std::make_unique<RepackingConvStep>(graph_, group, conv, sources);
    }
    const Op op = group.head->op;
    step->kernel = op == Op::kConv             ? "conv"
                   : op == Op::kDepthwise      ? "depthwise"
                   : op == Op::kTransposedConv ? "transposed conv"
                                               : "elementwise";
    return step;
  }

  std::unique_ptr<Step> make_winograd_conv(const Group& group) {
    auto conv = std::make_shared<WinogradConv>(group.conv, weights_of(group).data(), bias_of(group).data());
    auto step = std::make_unique<ConvStep<WinogradConv>>(graph_, group, conv,
                                                         std::vector<Use>{{group.sources[0], false}});
    step->kernel = "winograd conv";
    return step;
  }

  std::unique_ptr<Step> make_sparse_conv(const Group& group) {
    auto conv = std::make_shared<SparseConv>(unpool_of(graph_, *group.unpool), group.conv,
                                             weights_of(group).data(), bias_of(group).data());
    const Geometry& g = conv->geometry();
    const int lists = graph_.add_tensor({Type::kUint8, {g.images, g.y.pooled, 1, conv->list_bytes()}});
    steps.push_back(std::make_unique<CompressStep>(group, conv, lists));
    auto step = std::make_unique<ConvStep<SparseConv>>(graph_, group, conv, std::vector<Use>{{lists, false}});
    step->kernel = "sparse conv";
    return step;
  }

  Graph& graph_;
  std::set<int> gapless_;  // Tensors whose readers or writers take rows to follow each other directly.
  std::map<int, int> copies_;
};

}  // namespace

Steps make_steps(Graph& graph, const std::vector<Group>& groups) { return StepMaker(graph, groups).steps; }

}  // namespace tflite_ops
