#include "runtime/runtime.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <sstream>

namespace tflite_ops::test {
namespace {

using Role = Array::Role;

constexpr size_t kTensorAlignment = 64;

template <class List>
bool contains(const List& list, int value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

bool agree(double a, double b, double tolerance) {
  // Equal infinities differ by NaN.
  return a == b || std::abs(a - b) <= tolerance || (std::isnan(a) && std::isnan(b));
}

}  // namespace

Runtime::Runtime(const Model& model, Way way, int threads)
    : model_(&model), way_(way), tensors_(model.tensors.size()), storage_(model.tensors.size()) {
  context_.impl = this;
  context_.recommended_num_threads = threads;
  context_.tensors = tensors_.data();
  context_.tensors_size = tensors_.size();
  add_callbacks();
  for (size_t i = 0; i < tensors_.size(); ++i) declare_tensor(i);
  for (const Operator& op : model.nodes) declare_node(op);
}

void Runtime::add_callbacks() {
  context_.ReportError = report_error;
  context_.GetExecutionPlan = [](abi::Context* context, abi::IntArray** plan) {
    of(context).lent_plan_ = int_array(of(context).plan_);
    *plan = of(context).lent_plan_.get();
    return abi::kOk;
  };
  context_.ResizeTensor = [](abi::Context* context, abi::Tensor* tensor, abi::IntArray* dims) {
    IntArray owned(dims);
    if (tensor->allocation_type != abi::kArena) return abi::kError;
    of(context).set_shape(tensor - context->tensors, std::move(owned));
    return abi::kOk;
  };
  context_.GetNodeAndRegistration = [](abi::Context* context, int index, abi::Node** io,
                                       abi::Registration** registration) {
    Node& found = *of(context).nodes_.at(index);
    *io = &found.io;
    *registration = &found.registration;
    return abi::kOk;
  };
  context_.ReplaceNodeSubsetsWithDelegateKernels = [](abi::Context* context, abi::Registration registration,
                                                      const abi::IntArray* taken, abi::Delegate* delegate) {
    of(context).replace(registration, *taken, delegate);
    return abi::kOk;
  };
}

void Runtime::declare_tensor(size_t index) {
  const Array& array = model_->tensors[index];
  abi::Tensor& tensor = tensors_[index];
  tensor.type = array.type;
  tensor.name = "tensor";
  tensor.buffer_handle = -1;
  tensor.allocation_type = array.role == Role::kConstant ? abi::kReadOnly : abi::kArena;
  tensor.scale = array.scale;
  tensor.zero_point = array.zero_point;
  if (array.scale != 0 || !array.channel_scales.empty()) {
    Ints scales;
    for (float scale : array.scale != 0 ? std::vector{array.scale} : array.channel_scales)
      scales.push_back(std::bit_cast<int>(scale));
    Storage& storage = storage_[index];
    storage.scales = int_array(scales);
    storage.quantization = {.scales = reinterpret_cast<abi::FloatArray*>(storage.scales.get()),
                            .axis = array.channel_axis};
    tensor.quantization_type = abi::kAffineQuantization;
    tensor.quantization = &storage.quantization;
  }
  set_shape(index, int_array(array.shape));
}

void Runtime::declare_node(const Operator& op) {
  plan_.push_back(static_cast<int>(nodes_.size()));
  Node& added = add_node(op.inputs, op.outputs);
  added.registration.builtin_code = op.code;
  added.options.assign(op.options.begin(), op.options.end());
  if (op.code != abi::kCustom) {
    added.io.builtin_data = added.options.data();
    return;
  }
  added.registration.custom_name = op.name;
  added.io.custom_options = added.options.data();
  added.io.custom_options_size = static_cast<int>(added.options.size());
}

Runtime::~Runtime() {
  for (const auto& node : nodes_) {
    if (node->registration.free) node->registration.free(&context_, node->io.user_data);
  }
  tflite_plugin_destroy_delegate(delegate_);
}

void Runtime::report_error(abi::Context* context, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(of(context).error_, sizeof error_, format, arguments);
  va_end(arguments);
}

Runtime::IntArray Runtime::int_array(const Ints& values) {
  IntArray array(static_cast<abi::IntArray*>(std::malloc((values.size() + 1) * sizeof(int))));
  array->size = static_cast<int>(values.size());
  std::copy(values.begin(), values.end(), array->begin());
  return array;
}

Runtime::Node& Runtime::add_node(const Ints& inputs, const Ints& outputs) {
  Node& added = *nodes_.emplace_back(std::make_unique<Node>());
  added.inputs = int_array(inputs);
  added.outputs = int_array(outputs);
  added.io.inputs = added.inputs.get();
  added.io.outputs = added.outputs.get();
  return added;
}

void Runtime::set_shape(size_t index, IntArray dims) {
  abi::Tensor& tensor = tensors_[index];
  tensor.dims = dims.get();
  storage_[index].dims = std::move(dims);
  tensor.bytes = count_of({tensor.dims->begin(), tensor.dims->end()}) * width_of(tensor.type);
}

bool Runtime::allocate(size_t index) {
  abi::Tensor& tensor = tensors_[index];
  if (tensor.bytes > most_tensor_bytes || posix_memalign(&tensor.data, kTensorAlignment, tensor.bytes) != 0) {
    report_error(&context_, "the test runtime has no room for tensor %zu", index);
    return false;
  }
  storage_[index].data.reset(tensor.data);
  std::memset(tensor.data, 0xff, tensor.bytes);
  return true;
}

void Runtime::write_expected(size_t index) {
  const abi::Tensor& tensor = tensors_[index];
  const Values& values = model_->tensors[index].values;
  const size_t count = tensor.bytes / width_of(tensor.type);
  for (size_t i = 0; i < count; ++i) store(tensor.type, tensor.data, i, values[i % values.size()]);
}

// As in TFLite, only constants have data when ops and delegates first see the graph.
bool Runtime::start() {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].allocation_type != abi::kReadOnly) continue;
    if (!allocate(i)) return false;
    write_expected(i);
  }
  if (way_ == Way::kRegistration) {
    for (const auto& node : nodes_) {
      if (node->registration.builtin_code != abi::kCustom) continue;
      node->registration = *reinterpret_cast<const abi::Registration*>(
          tflite_ops_registration(node->registration.custom_name));
      node->io.user_data = node->registration.init(&context_, node->options.data(), node->options.size());
    }
    return true;
  }
  const char* key = "fuse";
  const char* value = way_ == Way::kFusingDelegate ? "true" : "false";
  delegate_ = tflite_plugin_create_delegate(&key, &value, 1, nullptr);
  if (!delegate_) report_error(&context_, "%s", tflite_ops_last_error());
  auto* delegate = reinterpret_cast<abi::Delegate*>(delegate_);
  return delegate && delegate->Prepare(&context_, delegate) == abi::kOk;
}

// Each stretch of the plan that the delegate takes becomes one node.
void Runtime::replace(const abi::Registration& registration, const abi::IntArray& taken,
                      abi::Delegate* delegate) {
  Ints plan;
  for (auto next = plan_.begin(); next != plan_.end();) {
    const auto end = std::find_if(next, plan_.end(), [&](int index) { return !contains(taken, index); });
    if (end == next) {
      plan.push_back(*next++);
    } else {
      plan.push_back(add_partition(registration, {next, end}, delegate));
      next = end;
    }
  }
  plan_ = plan;
}

int Runtime::add_partition(const abi::Registration& registration, const Ints& members,
                           abi::Delegate* delegate) {
  Ints inputs;
  Ints written;
  Ints outputs;
  for (int member : members) {
    const Operator& op = model_->nodes[member];
    std::copy_if(op.inputs.begin(), op.inputs.end(), std::back_inserter(inputs),
                 [&](int tensor) { return !contains(written, tensor); });
    written.insert(written.end(), op.outputs.begin(), op.outputs.end());
  }
  for (int tensor : written) {
    bool needed = tensor != kNoTensor && model_->tensors[tensor].role == Role::kOutput;
    for (int other = 0; other < static_cast<int>(model_->nodes.size()); ++other)
      needed |= !contains(members, other) && contains(model_->nodes[other].inputs, tensor);
    if (needed) outputs.push_back(tensor);
  }
  const IntArray list = int_array(members);
  Node& added = add_node(inputs, outputs);
  const abi::DelegateParams params = {delegate, list.get(), added.io.inputs, added.io.outputs};
  added.registration = registration;
  added.io.user_data = registration.init(&context_, reinterpret_cast<const char*>(&params), 0);
  return static_cast<int>(nodes_.size()) - 1;
}

void Runtime::resize(const Model& model) {
  model_ = &model;
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (model.tensors[i].role == Role::kInput) set_shape(i, int_array(model.tensors[i].shape));
  }
}

bool Runtime::prepare() {
  if (!started_) started_ = start();
  if (!started_) return false;
  for (int index : plan_) {
    Node& node = *nodes_[index];
    if (node.registration.prepare) {
      if (node.registration.prepare(&context_, &node.io) != abi::kOk) return false;
      continue;
    }
    for (int output : *node.outputs) {
      if (output != kNoTensor) set_shape(output, int_array(model_->tensors[output].shape));
    }
  }
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i].allocation_type == abi::kArena && !allocate(i)) return false;
    if (model_->tensors[i].role == Role::kInput) write_expected(i);
  }
  return true;
}

bool Runtime::invoke() {
  for (int index : plan_) {
    Node& node = *nodes_[index];
    if (node.registration.invoke) {
      if (node.registration.invoke(&context_, &node.io) != abi::kOk) return false;
      continue;
    }
    for (int output : *node.outputs) {
      if (output != kNoTensor) write_expected(output);
    }
  }
  return true;
}

std::string Runtime::mismatch() const {
  std::ostringstream out;
  for (int index : plan_) {
    for (int output : *nodes_[index]->outputs) {
      const abi::Tensor& tensor = tensors_[output];
      const Array& expected = model_->tensors[output];
      if (Ints(tensor.dims->begin(), tensor.dims->end()) != expected.shape) {
        out << "tensor " << output << " has the wrong shape";
        return out.str();
      }
      for (size_t i = 0; i < expected.values.size(); ++i) {
        const double value = load(tensor.type, tensor.data, i);
        const double wanted = expected.values[i];
        if (agree(value, wanted, expected.tolerance)) continue;
        out << "element " << i << " of tensor " << output << " is " << value << ", not " << wanted;
        return out.str();
      }
    }
  }
  return "";
}

std::string Runtime::kernels() const {
  std::string names;
  const auto visit = [](void* list, const char* kernels, const int*, size_t, double) {
    *static_cast<std::string*>(list) += " + " + std::string(kernels);
  };
  if (delegate_) tflite_ops_delegate_groups(delegate_, visit, &names);
  return names + " +";
}

}  // namespace tflite_ops::test
