// A quantized convolution's weights, in the order in which its kernels read them.
#pragma once

#include "ops/quantized/blocks.h"
#include "ops/quantized/spec.h"

namespace tflite_ops {

struct PackedBlock {
  std::vector<Piece> pieces;  // Their lines go by row of the kernel, then by source.
  Buffer<char> weights;
  int64_t bytes;
  bool is_steep;
};

// For the output rows that use these rows of the kernel.
PackedBlock pack_block(const ConvSpec& spec, const QuantizedOperands& operands, const Blocking& blocking,
                       const Block& block, const std::vector<int64_t>& kernel_rows);

}  // namespace tflite_ops
