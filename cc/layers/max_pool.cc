// MAX_POOL_2D, and the three custom pools that give indices too: x -> values, indices?
#include <algorithm>

#include "fusion/groups/conv.h"
#include "fusion/groups/copy.h"
#include "fusion/schedule.h"
#include "layers/list.h"
#include "layers/unpool.h"
#include "ops/window/pool.h"
#include "tflite/options.h"

namespace tflite_ops {
namespace {

class PoolStep final : public Step {
 public:
  PoolStep(const WindowOptions& window, const Tensors& tensors, int input, const std::vector<int>& outputs)
      : pool_(window, tensors.spec(input), tensors.spec(outputs[1]).type) {
    const Geometry& g = pool_.plan().geometry;
    kernel = "pool";
    needs_linear_rows = true;
    reads = {{input, Reach::of_window(g.y)}};
    writes = {{outputs[0], Reach::own_rows()}, {outputs[1], Reach::own_rows()}};
    if (window.is_over_images()) bands = pooled_rows(g);
  }

  void begin(const TaskMemory& memory, ThreadPool& threads) override {
    if (bands == 0) pool_.run(data(memory), threads);
  }

  void run(const TaskMemory& memory, Range rows) const override { pool_.run_rows(data(memory), rows); }

 private:
  WindowData data(const TaskMemory& memory) const {
    return {.full = memory.start_of(reads[0].tensor),
            .pooled = memory.start_of(writes[0].tensor),
            .indices = memory.start_of(writes[1].tensor)};
  }

  Pool pool_;
};

struct PoolGroup final : Group {
  PoolGroup(WindowOptions options, int tensor) : window(std::move(options)), input(tensor) {}

  std::vector<int> reads() const override { return {input}; }
  std::vector<int> gapless() const override { return {input, outputs[0], outputs[1]}; }
  Work work(const Tensors& tensors) const override { return pass_over(tensors, reads(), outputs); }

  void add_steps(Schedule& schedule) const override {
    schedule.add(std::make_unique<PoolStep>(window, schedule.tensors, input, outputs));
  }

  WindowOptions window;
  int input;
};

// No value of a float tensor is less than this.
float lower_bound(const Fuser& fuser, int tensor) {
  const ConvGroup* conv = fuser.producer<ConvGroup>(tensor);
  const bool is_clamped =
      conv && !conv->spec.epilogue.empty() && conv->spec.epilogue.back().kind == PointwiseKind::kClamp;
  return is_clamped ? conv->spec.epilogue.back().bounds.min : std::numeric_limits<float>::lowest();
}

// Padding that never wins becomes the window's own, as in the stems of ResNet and ENet. The pool must give no
// indices, since those would count it.
void read_through_padding(Fuser& fuser, PoolGroup& pool) {
  const CopyGroup* pad = fuser.producer<CopyGroup>(pool.input);
  if (!pad || pad->sources.size() != 1 || pool.window.padding != Padding::kValid) return;
  const CopySpec& copy = pad->spec;
  if (copy.values.is_quantized() || !copy.sources[0].is_all() || !copy.axes[kBatch].is_identity()) return;
  if (!(copy.fill <= lower_bound(fuser, pad->sources[0]))) return;
  WindowOptions window = pool.window;
  window.padding = Padding::kExplicit;
  for (size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const CopyAxis& along = copy.axes[kHeight + axis];
    window.pad_before[axis] = -along.offset;
    window.pad_after[axis] = along.output - along.input + along.offset;
    // Every window must keep a real cell.
    const Range allowed = {0, along.input > 0 ? window.kernel[axis] : 0};
    if (!allowed.contains(window.pad_before[axis]) || !allowed.contains(window.pad_after[axis])) return;
  }
  pool.window = window;
  pool.input = pad->sources[0];
  pool.nodes = pad->nodes;
}

class MaxPoolLayer final : public Layer {
 public:
  explicit MaxPoolLayer(WindowOptions window) : window_(std::move(window)) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const TensorSpec& input = tensors.spec(node.inputs[0]);
    check_values_pass_through(input, tensors.spec(node.outputs[0]));
    const Type index_type = node.outputs.size() > 1 ? tensors.spec(node.outputs[1]).type : Type::kInt32;
    return plan_pool(window_, input, index_type).pooled.shape;
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kAny; }

  void fuse(const Node& node, Fuser& fuser) const override {
    Tensors& tensors = fuser.tensors();
    std::vector<int> outputs = node.outputs;
    // The one kernel always writes indices.
    if (outputs.size() == 1)
      outputs.push_back(tensors.add({TensorSpec{Type::kInt32, tensors.shape(outputs[0])}}));
    if (fits_a_byte(fuser, outputs[1])) tensors[outputs[1]].spec.type = Type::kUint8;
    PoolGroup pool(window_, node.inputs[0]);
    if (node.outputs.size() == 1) read_through_padding(fuser, pool);
    fuser.add(std::move(pool), node, outputs);
  }

 private:
  // Indices that only go from a pool to unpools need not have the type that the file gives them.
  bool fits_a_byte(Fuser& fuser, int indices) const {
    const auto reads_offsets = [&](const Node* reader) { return reads_as_window_offsets(*reader, indices); };
    const std::vector<const Node*>& readers = fuser.readers(indices);
    return fuser.tensors().is_internal(indices) && window_.index == IndexConvention::kWindow &&
           count_elements(window_.kernel) <= UINT8_MAX + 1 &&
           std::all_of(readers.begin(), readers.end(), reads_offsets);
  }

  WindowOptions window_;
};

Node read_pool(const CustomReader& node, WindowOptions (*parse)(std::string_view)) {
  node.expect_tensors(1, 1, 2);
  return node.make(std::make_shared<MaxPoolLayer>(parse(node.options())));
}

}  // namespace

Node read_max_pool(const BuiltinReader& node) {
  node.require_same_quantization();
  return node.make({node.image(0)},
                   std::make_shared<MaxPoolLayer>(pool_options(node.options<abi::PoolParams>())));
}

Node read_standard_pool(const CustomReader& node) {
  const Node read = read_pool(node, parse_standard_pool);
  node.expect_type("the input", node.inputs[0], {Type::kFloat32});
  node.expect_type("the index output", node.outputs[1], {Type::kFloat32});
  return read;
}

Node read_tensorflow_pool(const CustomReader& node) {
  const Node read = read_pool(node, parse_tensorflow_pool);
  node.expect_type("the index output", node.outputs[1], {Type::kInt32, Type::kInt64});
  return read;
}

Node read_own_pool(const CustomReader& node) { return read_pool(node, parse_own_pool); }

}  // namespace tflite_ops
