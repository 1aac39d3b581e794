// A float convolution over channels-last rows, whatever form computes it.
#pragma once

#include <optional>
#include <vector>

#include "ops/conv/epilogue.h"

namespace tflite_ops {

enum class ConvKind { kDense, kDepthwise, kTransposed, kGrouped };

// Tap t of output o reads input `o * stride - pad + t * dilation`. If transposed, input and output swap
// roles.
struct ConvAxis {
  int64_t input = 1, output = 1;
  int64_t kernel = 1, stride = 1, dilation = 1;
  int64_t pad = 0;  // In front. May be negative.

  static ConvAxis shrinking(const Axis& windows);
  static ConvAxis growing(const Axis& windows);

  // These are for one that is not transposed.
  int64_t position(int64_t at, int64_t tap) const { return at * stride - pad + tap * dilation; }
  Range real_taps(int64_t at) const;

  // Whether each input of a transposed convolution makes `stride` outputs of its own.
  bool spreads_exactly() const { return pad == 0 && output == input * stride && kernel <= stride; }

  bool is_pointwise() const { return kernel == 1 && stride == 1 && pad == 0 && input == output; }
};

struct ConvSpec {
  ConvKind kind = ConvKind::kDense;
  ConvAxis y, x;
  std::vector<ChannelSpan> sources;  // Together, the input's channels.
  int64_t channels = 0;              // Of the output.
  int64_t groups = 1;  // Each makes its share of the output's channels from its share of one source.
  int64_t residual_channels = 0;
  // The first or last source may have half the rows and columns, which it repeats. Only Winograd's form reads
  // that.
  std::optional<size_t> doubled_source;
  std::vector<Pointwise> epilogue;  // In order, after the bias.

  int64_t input_channels() const;

  // How many inputs an output channel reads at each tap.
  int64_t tap_depth() const { return kind == ConvKind::kDepthwise ? 1 : input_channels() / groups; }

  // The multiply-adds of one image, in the direct form.
  double products() const;

  bool is_dense_1x1() const { return kind == ConvKind::kDense && y.is_pointwise() && x.is_pointwise(); }
  bool has_activation() const;

  // Adds nothing for one that is not active.
  void add_clamp(const Clamp& bounds);
};

struct ConvData {
  const Rows* sources;
  Rows residual, output;
  void* scratch;
  // Whether they are likely to be in no cache.
  bool source_is_cold = false, residual_is_cold = false, output_is_cold = false;
  // The part of each row to write. Only the direct form and Winograd's can do a part.
  Share columns{}, channels{};
};

}  // namespace tflite_ops
