// Gives each layer its quantized tensors in the form that it works on.
#pragma once

#include "fusion/graph.h"

namespace tflite_ops {

// From floats to levels, back, or from one quantization to another: x -> y.
class ConversionLayer final : public Layer {
 public:
  // With `ignores_scales`, a level's float is the level itself.
  explicit ConversionLayer(bool ignores_scales = false) : ignores_scales_(ignores_scales) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override;
  Work unfused_work(const Node& node, const Tensors& tensors) const override;
  Numbers numbers(const Node& node, const Tensors& tensors) const override;
  void fuse(const Node& node, Fuser& fuser) const override;

 private:
  bool ignores_scales_;
};

// The graph with a conversion wherever a layer's `numbers` are not those of its tensors. Needs the shapes.
Graph with_conversions(const Graph& graph);

// For a layer that multiplies its images by at most `factor`: levels, unless that would be a step off.
Numbers levels_if_exact(const Node& node, const Tensors& tensors, float factor = 1);

}  // namespace tflite_ops
