// Scales a frame into a model's input.
#pragma once

#include <optional>

#include "ops/frame/level_scaler.h"

namespace tflite_ops {

// The model gets (level / 255 - mean) / deviation for red, green and blue.
struct Normalization {
  float mean[3] = {0, 0, 0};
  float deviation[3] = {1, 1, 1};
  bool reverses_colours = false;
};

struct InputJob {
  Image frame;                 // Grey, or red, green and blue.
  std::optional<Image> guide;  // For a fourth channel, which is otherwise zero.
  Normalization normalization;
  Image input;  // With no gaps.
  Quantization quantization;
  // The frame fills this much of the input, and its edges the rest.
  int64_t picture_height = 0;
  int64_t picture_width = 0;
};

class InputWriter {
 public:
  explicit InputWriter(const FrameKernels& kernels) : kernels_(kernels), frame_(kernels), guide_(kernels) {}

  // Allocates only when a size changes.
  void run(const InputJob& job, ThreadPool& threads);

 private:
  void plan_normalization(const InputJob& job, const RowLayout& layout);

  const FrameKernels& kernels_;
  LevelScaler frame_;
  LevelScaler guide_;
  // Each is laid out as a row of levels.
  Scratch<float> levels_;
  Scratch<float> scales_;
  Scratch<float> biases_;
};

}  // namespace tflite_ops
