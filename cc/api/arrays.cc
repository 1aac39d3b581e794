// The entry points for pool and unpool on plain arrays.
#include <variant>

#include "api/status.h"
#include "base/error.h"
#include "cuda/cuda.h"
#include "ops/window/pool.h"
#include "ops/window/unpool.h"

using namespace tflite_ops;

struct TfliteOpsPlan {
  std::variant<Pool, Unpool> op;
  Overlap overlap = Overlap::kLast;

  const WindowPlan& window() const {
    return std::visit([](const auto& chosen) -> const WindowPlan& { return chosen.plan(); }, op);
  }
};

namespace {

constexpr char kPoolName[] = "max_pool_with_argmax";
constexpr char kUnpoolName[] = "max_unpool";

Shape to_shape(TfliteOpsList list) { return {list.values, list.values + list.count}; }

WindowOptions to_options(const TfliteOpsWindow& window) {
  WindowOptions options;
  options.kernel = to_shape(window.kernel);
  options.stride = to_shape(window.stride);
  options.dilation = to_shape(window.dilation);
  options.pad_before = to_shape(window.pad_before);
  options.pad_after = to_shape(window.pad_after);
  if (window.padding) options.padding = padding_named(window.padding);
  if (window.layout) options.layout = layout_named(window.layout);
  if (window.index) options.index = index_named(window.index);
  if (window.overlap) options.overlap = overlap_named(window.overlap);
  options.ceil_mode = window.ceil_mode;
  options.output_size = to_shape(window.output_size);
  return completed(options);
}

template <class Op>
const Op& op_of(const TfliteOpsPlan* plan) {
  if (!plan || !std::holds_alternative<Op>(plan->op)) fail("the plan was not made for this function");
  return std::get<Op>(plan->op);
}

}  // namespace

TfliteOpsStatus tflite_ops_plan_pool(const TfliteOpsWindow* window, TfliteOpsList shape, const char* type,
                                     const char* index_type, TfliteOpsPlan** plan) {
  return with_status(kPoolName, [&] {
    const WindowOptions options = to_options(*window);
    const TensorSpec input = {type_named(type), to_shape(shape)};
    const bool wide = index_count(plan_pool(options, input, Type::kInt64).geometry) - 1 > INT32_MAX;
    const Type fitting = wide ? Type::kInt64 : Type::kInt32;
    *plan = new TfliteOpsPlan{Pool(options, input, index_type ? type_named(index_type) : fitting)};
  });
}

TfliteOpsStatus tflite_ops_plan_unpool(const TfliteOpsWindow* window, TfliteOpsList shape, const char* type,
                                       TfliteOpsList index_shape, const char* index_type,
                                       TfliteOpsPlan** plan) {
  return with_status(kUnpoolName, [&] {
    const WindowOptions options = to_options(*window);
    *plan = new TfliteOpsPlan{
        Unpool(options, {type_named(type), to_shape(shape)}, {type_named(index_type), to_shape(index_shape)}),
        options.overlap};
  });
}

void tflite_ops_plan_destroy(TfliteOpsPlan* plan) { delete plan; }

TfliteOpsList tflite_ops_plan_output_shape(const TfliteOpsPlan* plan) {
  const Shape& shape =
      (std::holds_alternative<Pool>(plan->op) ? plan->window().pooled : plan->window().full).shape;
  return {shape.data(), shape.size()};
}

const char* tflite_ops_plan_index_type(const TfliteOpsPlan* plan) {
  return name_of(plan->window().indices.type);
}

TfliteOpsStatus tflite_ops_pool(const TfliteOpsPlan* plan, const void* input, void* values, void* indices) {
  return with_status(kPoolName, [&] {
    ThreadPool caller(1);
    op_of<Pool>(plan).run({const_cast<void*>(input), values, indices}, caller);
  });
}

TfliteOpsStatus tflite_ops_unpool(const TfliteOpsPlan* plan, const void* values, const void* indices,
                                  void* output) {
  return with_status(kUnpoolName, [&] {
    ThreadPool caller(1);
    op_of<Unpool>(plan).run({output, const_cast<void*>(values), const_cast<void*>(indices)}, caller, false);
  });
}

#ifdef TFLITE_OPS_CUDA

TfliteOpsStatus tflite_ops_cuda_pool(const TfliteOpsPlan* plan, const void* input, void* values,
                                     void* indices, CUstream_st* stream) {
  return with_status(kPoolName,
                     [&] { cuda::pool(op_of<Pool>(plan).plan(), {input, values, indices}, stream); });
}

TfliteOpsStatus tflite_ops_cuda_unpool(const TfliteOpsPlan* plan, const void* values, const void* indices,
                                       void* output, CUstream_st* stream) {
  return with_status(kUnpoolName, [&] {
    const WindowPlan& window = op_of<Unpool>(plan).plan();
    cuda::unpool(window, plan->overlap, {values, indices, output}, stream);
  });
}

#endif
