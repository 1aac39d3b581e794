// The tensors of a graph, by number.
#pragma once

#include <cstddef>
#include <vector>

#include "base/tensor.h"

namespace tflite_ops {

constexpr int kNoTensor = -1;

// The axes of an image.
constexpr size_t kBatch = 0, kHeight = 1, kWidth = 2, kChannels = 3, kImageRank = 4;

// A batch of vectors, [N, C], counts as the images [N, 1, 1, C].
constexpr size_t kVectorRank = 2;

struct Tensor {
  enum class Role { kInput, kOutput, kInternal };
  TensorSpec spec;
  Role role = Role::kInternal;
  const void* constant = nullptr;         // For a layer that needs the values before it runs.
  const float* channel_scales = nullptr;  // Of quantized weights that have one for each output channel.
  bool is_vectors = false;                // To the runtime.

  bool operator==(const Tensor&) const = default;
};

class Tensors {
 public:
  int add(Tensor tensor);

  int count() const { return static_cast<int>(tensors_.size()); }
  Tensor& operator[](int tensor) { return tensors_[tensor]; }
  const Tensor& operator[](int tensor) const { return tensors_[tensor]; }
  bool operator==(const Tensors&) const = default;

  const TensorSpec& spec(int tensor) const { return tensors_[tensor].spec; }
  const Shape& shape(int tensor) const { return spec(tensor).shape; }
  int64_t channels(int image) const { return shape(image)[kChannels]; }
  // Counted through the batch. Classes, which have no channels, have rows like an image; other tensors have
  // one.
  int64_t rows(int tensor) const {
    return shape(tensor).size() > kWidth ? shape(tensor)[kBatch] * shape(tensor)[kHeight] : 1;
  }
  bool is_internal(int tensor) const { return tensors_[tensor].role == Tensor::Role::kInternal; }

  // The shape of a float32 or quantized tensor of rank 4. Fails for any other, which it calls `what`.
  const Shape& image_shape(int tensor, const char* what = "the input") const;

  // The shape of an image, having checked that a constant has one value, or one for each of its channels.
  const Shape& image_shape_for(int image, int per_channel) const;

  // Whether weights or a bias, if there are any, are known before the graph runs.
  bool is_fixed(int tensor) const { return tensor == kNoTensor || tensors_[tensor].constant; }

  // A constant's real values. A single value is repeated `count` times.
  std::vector<float> values(int constant, int64_t count) const;

  // The largest of their magnitudes.
  float largest_value(int constant) const;

  // A quantized constant's levels, less its zero point.
  std::vector<int16_t> counts(int constant) const;

 private:
  std::vector<Tensor> tensors_;
};

}  // namespace tflite_ops
