// Every op that we can run, and the function that reads it. Each function is in its layer's file.
#pragma once

#include "tflite/node_reader.h"

namespace tflite_ops {

// The code and the name are those of TFLite's schema. A node with more inputs is left with the runtime.
// clang-format off
#define TFLITE_OPS_BUILTINS(BUILTIN) \
  /* code, name, most inputs, reader */ \
  BUILTIN(0, ADD, 2, read_add) \
  BUILTIN(1, AVERAGE_POOL_2D, 1, read_average_pool) \
  BUILTIN(2, CONCATENATION, INT32_MAX, read_concatenation) \
  BUILTIN(3, CONV_2D, 3, read_conv) \
  BUILTIN(4, DEPTHWISE_CONV_2D, 3, read_depthwise_conv) \
  BUILTIN(5, DEPTH_TO_SPACE, 1, read_depth_to_space) \
  BUILTIN(6, DEQUANTIZE, 1, read_dequantize) \
  BUILTIN(9, FULLY_CONNECTED, 3, read_fully_connected) \
  BUILTIN(14, LOGISTIC, 1, read_logistic) \
  BUILTIN(17, MAX_POOL_2D, 1, read_max_pool) \
  BUILTIN(18, MUL, 2, read_mul) \
  BUILTIN(19, RELU, 1, read_relu) \
  BUILTIN(20, RELU_N1_TO_1, 1, read_relu_n1_to_1) \
  BUILTIN(21, RELU6, 1, read_relu6) \
  BUILTIN(22, RESHAPE, 2, read_reshape) \
  BUILTIN(23, RESIZE_BILINEAR, 2, read_resize_bilinear) \
  BUILTIN(25, SOFTMAX, 1, read_softmax) \
  BUILTIN(34, PAD, 3, read_pad) \
  BUILTIN(40, MEAN, 2, read_mean) \
  BUILTIN(45, STRIDED_SLICE, 4, read_strided_slice) \
  BUILTIN(54, PRELU, 2, read_prelu) \
  BUILTIN(56, ARG_MAX, 2, read_arg_max) \
  BUILTIN(60, PADV2, 3, read_pad) \
  BUILTIN(65, SLICE, 3, read_slice) \
  BUILTIN(67, TRANSPOSE_CONV, 4, read_transpose_conv) \
  BUILTIN(97, RESIZE_NEAREST_NEIGHBOR, 2, read_resize_nearest) \
  BUILTIN(98, LEAKY_RELU, 1, read_leaky_relu) \
  BUILTIN(114, QUANTIZE, 1, read_quantize) \
  BUILTIN(117, HARD_SWISH, 1, read_hard_swish) \
  /* The end of the list. */
// clang-format on

#define TFLITE_OPS_DECLARE(code, name, most_inputs, read) Node read(const BuiltinReader& node);
TFLITE_OPS_BUILTINS(TFLITE_OPS_DECLARE)
#undef TFLITE_OPS_DECLARE

Node read_standard_pool(const CustomReader& node);
Node read_standard_unpool(const CustomReader& node);
Node read_standard_transposed_conv(const CustomReader& node);
Node read_tensorflow_pool(const CustomReader& node);
Node read_own_pool(const CustomReader& node);
Node read_own_unpool(const CustomReader& node);

// The nodes that these give have the runtime's numbers for their tensors.

// Fails, with the reason, if the node must stay with the runtime.
Node read_builtin_op(const Subgraph& subgraph, const Subgraph::Node& node);

// Fails with the op's name.
Node read_custom_op(CustomOp op, const CustomReader& node);

}  // namespace tflite_ops
