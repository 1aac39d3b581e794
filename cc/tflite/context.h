// The runtime's tensors and arrays, in our own terms.
#pragma once

#include <exception>
#include <memory>
#include <new>
#include <optional>

#include "base/tensor.h"
#include "tflite/abi.h"

namespace tflite_ops {

std::optional<Type> type_of(const abi::Tensor& tensor);
Shape shape_of(const abi::Tensor& tensor);

// Null unless it is quantized.
const abi::AffineQuantization* quantization_of(const abi::Tensor& tensor);

// Fails for a tensor that no op of ours could take.
TensorSpec spec_of(const abi::Tensor& tensor);

// Fails for an optional tensor that is absent.
const abi::Tensor& tensor_at(const abi::Context& context, int index);

bool is_constant(const abi::Tensor& tensor);

// Whether the file leaves the size of an axis to the caller.
bool is_open(const abi::Tensor& tensor, size_t axis);

// Fails if the runtime's tensors are not laid out as abi.h says.
void check_abi(const abi::Context& context);

struct FreeIntArray {
  void operator()(abi::IntArray* array) const;
};
std::unique_ptr<abi::IntArray, FreeIntArray> make_int_array(const std::vector<int>& values);

// Runs `action` for the runtime, which gets its errors as a message and a status.
template <class Action>
abi::Status guarded(abi::Context* context, Action action) noexcept {
  try {
    action();
    return abi::kOk;
  } catch (const std::bad_alloc&) {
    context->ReportError(context, "tflite-ops: out of memory");
  } catch (const std::exception& error) {
    context->ReportError(context, "%s", error.what());
  }
  return abi::kError;
}

}  // namespace tflite_ops
