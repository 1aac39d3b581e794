// An unpool followed by a convolution, without the zeros in between. `compress` lists each unpooled row's
// values in order of x; `run` convolves the lists.
#pragma once

#include "ops/conv.h"
#include "ops/unpool.h"

namespace tflite_ops {

class SparseConv {
 public:
  // Whether this form applies, and is faster than building the unpooled tensor.
  static bool suits(const Geometry& unpool, const ConvSpec& spec);

  SparseConv(Unpool unpool, ConvSpec spec, const float* weights, const float* bias);

  const ConvSpec& spec() const { return spec_; }
  const Geometry& geometry() const { return unpool_.plan().geometry; }
  int64_t list_bytes() const { return input_blocks_ * block_bytes_; }  // Per pooled row.
  int64_t scratch_bytes() const {
    return spec_.x.pooled * block_channels_ * static_cast<int64_t>(sizeof(float)) + kCacheLine;
  }
  int64_t weight_bytes() const { return packed_size_ * static_cast<int64_t>(sizeof(float)); }

  void compress(const Rows& values, const Rows& indices, const Rows& lists, Range pooled_rows) const;

  // The one source is the lists.
  void run(const ConvData& data, Range output_rows) const;

 private:
  // The lists of one pooled row and one block of input channels: the starts of each of its unpooled rows,
  // and the entries of them all.
  struct Lists {
    int32_t* starts;
    SparseEntry* entries;
  };
  Lists lists_at(const Rows& lists, int64_t pooled_row, int64_t block) const;

  float* weights_of(int64_t output_block, int64_t y) const;

  template <class I>
  int64_t compress_block(const float* values, const I* indices, Range channels, int64_t y, Lists lists) const;

  Unpool unpool_;
  ConvSpec spec_;
  const Kernels& kernels_;
  Finisher finisher_;
  SparseTile tile_;
  int64_t block_channels_, output_blocks_;  // Of the output.
  int64_t block_inputs_, input_blocks_;
  int64_t input_size_;  // The weights of one input for one row of the kernel.
  int64_t starts_bytes_, block_bytes_, packed_size_;
  Buffer<float> packed_;  // [output block][y][input][x, last first][output]
  std::vector<float> bias_;
};

}  // namespace tflite_ops
