#include "tflite/context.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "base/error.h"

namespace tflite_ops {

std::optional<Type> type_of(const abi::Tensor& tensor) {
  switch (tensor.type) {
    case abi::kFloat32:
      return Type::kFloat32;
    case abi::kFloat16:
      return Type::kFloat16;
    case abi::kFloat64:
      return Type::kFloat64;
    case abi::kInt8:
      return Type::kInt8;
    case abi::kUint8:
      return Type::kUint8;
    case abi::kInt16:
      return Type::kInt16;
    case abi::kInt32:
      return Type::kInt32;
    case abi::kInt64:
      return Type::kInt64;
    default:
      return std::nullopt;
  }
}

Shape shape_of(const abi::Tensor& tensor) {
  return tensor.dims ? Shape(tensor.dims->begin(), tensor.dims->end()) : Shape();
}

const abi::AffineQuantization* quantization_of(const abi::Tensor& tensor) {
  const bool is_affine = tensor.quantization_type == abi::kAffineQuantization;
  return is_affine ? static_cast<const abi::AffineQuantization*>(tensor.quantization) : nullptr;
}

TensorSpec spec_of(const abi::Tensor& tensor) {
  const std::optional<Type> type = type_of(tensor);
  if (!type) {
    fail("a tensor has TFLite type ", static_cast<int>(tensor.type),
         ", but must be float16, float32, float64, int8, uint8, int16, int32 or int64");
  }
  if (tensor.sparsity) fail("a tensor is sparse, but must be dense");
  TensorSpec spec = {*type, shape_of(tensor)};
  if (!quantization_of(tensor) || *type == Type::kFloat16 || size_of(*type) > 2) return spec;
  const int scales = quantization_of(tensor)->scales->size;
  if (scales != 1) fail("a tensor has ", scales, " quantization scales, but must have one");
  const int32_t levels = 1 << CHAR_BIT * size_of(*type);
  const int32_t least = *type == Type::kUint8 ? 0 : -levels / 2;
  if (!(tensor.scale >= 0) || tensor.zero_point < least || tensor.zero_point >= least + levels) {
    fail("a tensor has scale ", tensor.scale, " and zero point ", tensor.zero_point,
         ", which cannot quantize to ", name_of(*type));
  }
  spec.scale = tensor.scale;
  spec.zero_point = tensor.zero_point;
  return spec;
}

const abi::Tensor& tensor_at(const abi::Context& context, int index) {
  if (index < 0 || static_cast<size_t>(index) >= context.tensors_size)
    fail("tensor ", index, " is required, but does not exist");
  return context.tensors[index];
}

bool is_constant(const abi::Tensor& tensor) {
  return tensor.allocation_type == abi::kReadOnly && tensor.data && !tensor.sparsity;
}

bool is_open(const abi::Tensor& tensor, size_t axis) {
  const abi::IntArray* signature = tensor.dims_signature;
  return signature && static_cast<int>(axis) < signature->size && signature->begin()[axis] < 0;
}

void check_abi(const abi::Context& context) {
  // Far more than any runtime has, and less than most pointers and sizes.
  constexpr unsigned kMostTypes = 256, kMostKinds = 32;
  // Only fields that are not pointers are safe to read until they have made sense.
  for (size_t i = 0; i < context.tensors_size; ++i) {
    const abi::Tensor& tensor = context.tensors[i];
    const std::optional<Type> type = type_of(tensor);
    const bool plausible =
        static_cast<unsigned>(tensor.type) < kMostTypes &&
        static_cast<unsigned>(tensor.allocation_type) < kMostKinds &&
        static_cast<unsigned>(tensor.quantization_type) < kMostKinds &&
        (!type || tensor.allocation_type != abi::kArena || tensor.bytes % size_of(*type) == 0);
    if (!plausible) {
      fail("tflite-ops: this runtime's ABI is not the one that we know: tensor ", i,
           " is not laid out as in TFLite 2.14 and LiteRT 2");
    }
  }
}

void FreeIntArray::operator()(abi::IntArray* array) const { std::free(array); }

std::unique_ptr<abi::IntArray, FreeIntArray> make_int_array(const std::vector<int>& values) {
  std::unique_ptr<abi::IntArray, FreeIntArray> array(
      static_cast<abi::IntArray*>(std::malloc((values.size() + 1) * sizeof(int))));
  if (!array) throw std::bad_alloc();
  array->size = static_cast<int>(values.size());
  std::copy(values.begin(), values.end(), array->begin());
  return array;
}

}  // namespace tflite_ops
