// An unpool followed by a convolution, without the zeros in between. `list_values` lists each unpooled row's
// values in order of x; `run` convolves the lists.
#pragma once

#include "ops/conv/spec.h"
#include "ops/window/unpool.h"

namespace tflite_ops {

class SparseConv {
 public:
  // A quarter of the direct form's products, each of which loads its own weight.
  static constexpr double kRelativeCost = 0.5;

  // Null if this form applies, and is faster than building the unpooled tensor. Else a clause about the
  // unpool.
  static const char* refusal(const Geometry& unpool, const ConvSpec& spec);

  SparseConv(Unpool unpool, ConvSpec spec, const float* weights, const float* bias);

  const ConvSpec& spec() const { return spec_; }
  const Geometry& geometry() const { return unpool_.plan().geometry; }
  int64_t list_bytes() const { return input_blocks_ * block_bytes_; }  // Per pooled row.
  int64_t scratch_bytes() const { return spec_.x.output * block_channels_ * kFloatBytes + kCacheLine; }
  int64_t weight_bytes() const { return packed_size_ * kFloatBytes; }

  void list_values(const Rows& values, const Rows& indices, const Rows& lists, Range pooled_rows) const;

  // The one source is the lists.
  void run(const ConvData& data, Range output_rows) const;

 private:
  // The lists of one pooled row and one block of input channels: the starts of each of its unpooled rows,
  // and the entries of them all.
  struct Lists {
    int32_t* starts;
    SparseEntry* entries;
  };
  Lists lists_at(const Rows& lists, int64_t pooled_row, int64_t block, int64_t window_row) const;

  void pack(const float* weights, const float* bias);
  float* weights_of(int64_t output_block, int64_t y) const;

  int64_t list_block(const Rows& values, const Rows& indices, const Rows& lists, int64_t row,
                     int64_t block) const;
  void accumulate_row(const Rows& lists, int64_t row, int64_t block, float* sums) const;

  Unpool unpool_;
  ConvSpec spec_;
  const F32Kernels& kernels_;
  PackedEpilogue epilogue_;
  SparseTile tile_;
  int64_t block_channels_, output_blocks_;  // Of the output.
  int64_t block_inputs_, input_blocks_;
  int64_t input_size_;  // The weights of one input for one row of the kernel.
  int64_t starts_bytes_, block_bytes_, packed_size_;
  Buffer<float> packed_;  // [output block][y][input][x, last first][output]
  std::vector<float> bias_;
};

}  // namespace tflite_ops
