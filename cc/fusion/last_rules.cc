#include "fusion/last_rules.h"

#include "fusion/groups/resample.h"
#include "ops/conv/winograd.h"

namespace tflite_ops {
namespace {

// Scaling and packing a weight takes longer than scaling an input does.
constexpr int64_t kLeastInputsPerGatedWeight = 6;

// For a 3x3 kernel after a nearest resize, as in a U-Net's decoder.
void read_through_doubling(Fuser& fuser, ConvGroup& conv) {
  if (!WinogradConv::could_double(conv.spec)) return;
  for (size_t source : {size_t{0}, conv.sources.size() - 1}) {
    const ResampleGroup* resize = fuser.producer<ResampleGroup>(conv.sources[source]);
    if (!resize || !resize->doubles) continue;
    ConvGroup direct = conv;
    direct.sources[source] = resize->input;
    direct.spec.doubled_source = source;
    if (!direct.takes_winograds_form(fuser.tensors())) continue;
    direct.nodes.insert(direct.nodes.begin(), resize->nodes.begin(), resize->nodes.end());
    conv = std::move(direct);
    return;
  }
}

// Whether it has a pass of its own, only to scale channels by factors that change from frame to frame.
bool is_lone_gate(const ConvGroup& conv, const Tensors& tensors) {
  return conv.is_elementwise() && conv.spec.epilogue.empty() && !tensors.is_fixed(conv.weights);
}

// A squeeze-and-excite block scales each channel of an image. The 1x1 convolution after it has fewer weights
// to scale than that has values.
void read_through_gate(Fuser& fuser, ConvGroup& conv) {
  const Tensors& tensors = fuser.tensors();
  const bool is_plain = conv.spec.is_dense_1x1() && !conv.is_quantized() && conv.has_fixed_weights(tensors);
  const bool reads_one_tensor = conv.sources.size() == 1 && conv.spec.sources[0].is_all();
  if (!is_plain || !reads_one_tensor || !fuser.is_private(conv.sources[0])) return;
  const ConvGroup* product = fuser.producer<ConvGroup>(conv.sources[0]);
  if (!product || !is_lone_gate(*product, tensors)) return;
  const int64_t pixels = tensors.rows(conv.sources[0]) * conv.spec.x.input;
  if (pixels < kLeastInputsPerGatedWeight * conv.spec.channels) return;
  conv.gate = product->weights;
  conv.sources = product->sources;
  conv.nodes.insert(conv.nodes.begin(), product->nodes.begin(), product->nodes.end());
}

}  // namespace

void apply_last_rules(Fuser& fuser, ConvGroup& conv) {
  read_through_doubling(fuser, conv);
  read_through_gate(fuser, conv);
}

}  // namespace tflite_ops
