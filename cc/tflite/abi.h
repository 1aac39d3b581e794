// All that we rely on of TFLite's C ABI, since no package ships its headers. These are our own declarations
// of the leading fields that tflite-runtime 2.14, LiteRT and TensorFlow agree on.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tflite_ops::abi {

constexpr bool k64 = sizeof(void*) == 8;

enum Status : int { kOk = 0, kError = 1 };

enum ElementType : int {
  kFloat32 = 1,
  kInt32 = 2,
  kUint8 = 3,
  kInt64 = 4,
  kInt16 = 7,
  kInt8 = 9,
  kFloat16 = 10,
  kFloat64 = 11,
};

enum Allocation : int { kReadOnly = 1, kArena = 2 };

// Some of the schema's codes. layers/list.h says which ops we run.
enum Builtin : int32_t {
  kAdd = 0,
  kConcatenation = 2,
  kConv2D = 3,
  kDepthwiseConv2D = 4,
  kDequantize = 6,
  kMaxPool2D = 17,
  kMul = 18,
  kRelu = 19,
  kReluN1To1 = 20,
  kRelu6 = 21,
  kReshape = 22,
  kCustom = 32,
  kPad = 34,
  kTranspose = 39,
  kSqueeze = 43,
  kStridedSlice = 45,
  kDelegate = 51,
  kCast = 53,
  kPrelu = 54,
  kSlice = 65,
  kTransposeConv = 67,
  kExpandDims = 70,
  kShape = 77,
};

// `size` ints follow. The runtime frees the arrays that it is given with `free`.
struct IntArray {
  int size;

  int* begin() { return reinterpret_cast<int*>(this) + 1; }
  int* end() { return begin() + size; }
  const int* begin() const { return reinterpret_cast<const int*>(this) + 1; }
  const int* end() const { return begin() + size; }
};

// The whole struct, since the context holds an array of them.
struct Tensor {
  ElementType type;
  void* data;
  IntArray* dims;
  float scale;
  int32_t zero_point;
  Allocation allocation_type;
  size_t bytes;
  const void* allocation;
  const char* name;
  void* delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  int quantization_type;
  void* quantization;
  void* sparsity;
  const IntArray* dims_signature;
};

constexpr int kAffineQuantization = 1;
struct FloatArray {
  int size;

  const float* begin() const { return reinterpret_cast<const float*>(&size + 1); }
  const float* end() const { return begin() + size; }
};
struct AffineQuantization {
  const FloatArray* scales;
  const IntArray* zero_points;
  int32_t axis;  // That of several scales.
};

struct Node {
  IntArray *inputs, *outputs, *intermediates, *temporaries;
  void* user_data;
  void* builtin_data;
  const void* custom_options;
  int custom_options_size;
};

struct Context;
struct Delegate;

struct Registration {
  void* (*init)(Context*, const char* buffer, size_t length);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  void* profiling_string;
  Builtin builtin_code;
  const char* custom_name;
  int version;
  // The struct has grown, and each runtime reads as much as it knows of. But it is also passed by value, and
  // on 32-bit ARM its exact size and alignment decide where the arguments after it go.
  uint64_t later_fields[k64 ? 16 : 2];
};

struct Context {
  size_t tensors_size;
  Status (*GetExecutionPlan)(Context*, IntArray** plan);
  Tensor* tensors;
  void* impl;
  Status (*ResizeTensor)(Context*, Tensor*, IntArray* dims);
  void (*ReportError)(Context*, const char* format, ...);
  void* AddTensors;
  Status (*GetNodeAndRegistration)(Context*, int index, Node**, Registration**);
  Status (*ReplaceNodeSubsetsWithDelegateKernels)(Context*, Registration, const IntArray* nodes, Delegate*);
  int recommended_num_threads;
};

// Without this flag the runtime prepares the unresolved ops before it asks the delegate, and fails.
constexpr int64_t kAllowDynamicTensors = 1;

struct Delegate {
  void* data;
  Status (*Prepare)(Context*, Delegate*);
  void* buffer_handle_functions[3];
  int64_t flags;
  void* later_fields[8];
};

struct DelegateParams {
  Delegate* delegate;
  IntArray *nodes, *inputs, *outputs;
};

// Options. Padding is 1 for SAME and 2 for VALID.
// clang-format off
struct PoolParams { int32_t padding, stride_width, stride_height, width, height, activation; };
struct ConvParams { int32_t padding, stride_width, stride_height, activation, dilation_width, dilation_height; };
struct DepthwiseParams { int32_t padding, stride_width, stride_height, multiplier, activation, dilation_width, dilation_height; };
struct TransposeConvParams { int32_t padding, stride_width, stride_height, activation; };
struct FullyConnectedParams { int32_t activation, weights_format; uint8_t keep_num_dims; };
struct ArithmeticParams { int32_t activation; };
struct ConcatenationParams { int32_t axis, activation; };
struct StridedSliceParams { int32_t begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask; bool offset; };
// clang-format on

static_assert(sizeof(Tensor) == (k64 ? 112 : 64) && offsetof(Tensor, bytes) == (k64 ? 40 : 24));
static_assert(offsetof(Tensor, quantization_type) == (k64 ? 80 : 48));
static_assert(offsetof(Node, custom_options_size) == 7 * sizeof(void*));
static_assert(offsetof(Registration, version) == 7 * sizeof(void*));
static_assert(k64 || (sizeof(Registration) == 48 && alignof(Registration) == 8));
static_assert(offsetof(Context, recommended_num_threads) == 9 * sizeof(void*));
static_assert(offsetof(Delegate, flags) == (k64 ? 40 : 24));

}  // namespace tflite_ops::abi
