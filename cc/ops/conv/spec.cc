#include "ops/conv/spec.h"

#include <algorithm>

namespace tflite_ops {

ConvAxis ConvAxis::shrinking(const Axis& windows) {
  return {.input = windows.full,
          .output = windows.pooled,
          .kernel = windows.kernel,
          .stride = windows.stride,
          .dilation = windows.dilation,
          .pad = windows.pad};
}

ConvAxis ConvAxis::growing(const Axis& windows) {
  ConvAxis axis = shrinking(windows);
  std::swap(axis.input, axis.output);
  return axis;
}

Range ConvAxis::real_taps(int64_t at) const {
  const Axis windows = {
      .full = input, .pooled = output, .kernel = kernel, .stride = stride, .dilation = dilation, .pad = pad};
  return tflite_ops::real_taps(windows, at);
}

int64_t ConvSpec::input_channels() const {
  int64_t sum = 0;
  for (const ChannelSpan& span : sources) sum += span.count;
  return sum;
}

double ConvSpec::products() const {
  const int64_t windows = kind == ConvKind::kTransposed ? y.input * x.input : y.output * x.output;
  return static_cast<double>(windows) * static_cast<double>(channels) *
         static_cast<double>(y.kernel * x.kernel * tap_depth());
}

bool ConvSpec::has_activation() const {
  return std::any_of(epilogue.begin(), epilogue.end(),
                     [](const Pointwise& op) { return op.kind != PointwiseKind::kAddResidual; });
}

void ConvSpec::add_clamp(const Clamp& bounds) {
  if (bounds.active()) epilogue.push_back({.kind = PointwiseKind::kClamp, .bounds = bounds});
}

}  // namespace tflite_ops
