// A convolution of quantized tensors, of any kind.
#pragma once

#include "ops/quantized/epilogue.h"
#include "ops/quantized/packing.h"

namespace tflite_ops {

class QuantizedConv {
 public:
  // A residual must have all the output's channels.
  QuantizedConv(ConvSpec spec, const QuantizedOperands& operands);

  // What one of its products costs, in those of a float convolution.
  static double relative_cost(const ConvSpec& spec);

  const ConvSpec& spec() const { return spec_; }
  Margins margins() const {
    return margins_;
  }  // What the sources' rows must have, filled with the zero point.
  int64_t scratch_bytes() const {
    return count_elements({spec_.y.kernel, std::ssize(spec_.sources), sizeof(Line)});
  }
  int64_t weight_bytes() const { return weight_bytes_; }

  // Whether it computes some outputs twice, so that they cannot take the residual's memory.
  bool repeats_outputs() const;

  void run(const ConvData& data, Range output_rows) const;

 private:
  // The output rows that use the same rows of the kernel. Only a transposed convolution has several.
  struct Phase {
    std::vector<int64_t> kernel_rows;
    std::vector<PackedBlock> blocks;
  };

  void add_phase(int64_t first_row, const QuantizedOperands& operands);
  void widen_margins(const Block& block);
  int64_t levels_in_row(const Block& block) const;
  void list_lines(const ConvData& data, const Phase& phase, int64_t row, Line* lines) const;
  void run_block(const ConvData& data, int64_t row, const Block& block, I8ConvRun& run) const;

  ConvSpec spec_;
  Blocking blocking_;
  const I8ConvForm& form_;
  PackedCountEpilogue epilogue_;
  std::vector<Phase> phases_;
  Margins margins_;
  std::vector<uint8_t> padding_;  // A row of zero points, with margins.
  int64_t lanes_, weight_bytes_ = 0;
  size_t panel_blocks_;  // Of one pass along a row.
};

}  // namespace tflite_ops
