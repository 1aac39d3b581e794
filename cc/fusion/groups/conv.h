// A convolution, with the layers that it reads through and those in its epilogue.
#pragma once

#include <memory>
#include <optional>

#include "fusion/groups/unpool.h"
#include "ops/quantized/spec.h"

namespace tflite_ops {

// Some of the input channels of a 1x1 convolution's weights.
struct InputSelection {
  std::vector<Range> kept;
  int64_t of;
};

class ConvGroup final : public Group {
 public:
  // A 1x1 depthwise convolution with weights of one, for an epilogue that follows no convolution.
  static ConvGroup passing_through(const Tensors& tensors, int image);

  std::vector<int> reads() const override;
  std::vector<int> gapless() const override;
  Work work(const Tensors& tensors) const override;
  void add_steps(Schedule& schedule) const override;

  bool has_fixed_weights(const Tensors& tensors) const {
    return tensors.is_fixed(weights) && tensors.is_fixed(bias);
  }

  bool is_quantized() const { return !roundings.empty(); }

  // Whether each output is made of its own input alone, with no bias.
  bool is_elementwise() const {
    const bool is_pointwise = spec.y.is_pointwise() && spec.x.is_pointwise();
    return spec.kind == ConvKind::kDepthwise && is_pointwise && bias == kNoTensor && shift.empty() &&
           !is_quantized();
  }

  bool takes_winograds_form(const Tensors& tensors) const;

  const char* kernel = "elementwise";  // What reports call its direct form.
  ConvSpec spec;
  std::vector<int> sources;  // The tensor of each channel span.
  int weights = kNoTensor, bias = kNoTensor, residual = kNoTensor;
  int gate = kNoTensor;           // If given, a factor for each input channel, which goes into the weights.
  bool has_outputs_last = false;  // Whether the weights of a dense one are laid out as if depthwise.
  std::optional<InputSelection> selection;  // Without one, it uses all of the weights.
  std::vector<float> shift;                 // By channel, to add to the bias; or empty.
  int64_t spare_channels = 0;               // The last of the spec's, which have no weights and no reader.
  std::shared_ptr<const ConvGroup> composed_with;  // If given, `weights` are a 1x1 layer's that follows this.
  std::optional<UnpoolGroup> unpool;               // If given, it takes the place of the sources.
  std::vector<Rounding> roundings;                 // If its tensors are quantized.
};

}  // namespace tflite_ops
