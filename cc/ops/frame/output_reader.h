// Scales a model's output into labels and alpha.
#pragma once

#include "ops/frame/band_reader.h"

namespace tflite_ops {

struct OutputJob {
  Image output;
  Quantization quantization;
  // The picture covers this much of the output.
  double picture_height = 0;
  double picture_width = 0;
  Meaning meaning = Meaning::kLogits;
  float threshold = 0;  // For one channel of scores.
  int32_t classes = 0;
  // Of one size and with no gaps. One that has no data is not made.
  Image labels;
  Image alpha;
};

class OutputReader {
 public:
  explicit OutputReader(const FrameKernels& kernels) : kernels_(kernels), scores_(kernels) {}

  // Allocates only when a size changes. Fails on NaN, and on a label that is no class.
  void run(const OutputJob& job, ThreadPool& threads);

 private:
  const FrameKernels& kernels_;
  BandReader scores_;
  Scratch<int32_t> winners_;
  Scratch<int32_t> stretches_;
  Scratch<int32_t> columns_;
};

}  // namespace tflite_ops
