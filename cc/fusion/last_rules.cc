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

// A squeeze-and-excite block scales each channel of an image. The 1x1 convolution after it has fewer weights
// to scale than that has values.
void read_through_gate(Fuser& fuser, ConvGroup& conv) {
  const Tensors& tensors = fuser.tensors();
  if (!conv.spec.is_dense_1x1() || conv.is_quantized() || !conv.has_fixed_weights(tensors)) return;
  if (conv.sources.size() != 1 || !conv.spec.sources[0].is_all() || !fuser.is_private(conv.sources[0]))
    return;
  const ConvGroup* product = fuser.producer<ConvGroup>(conv.sources[0]);
  if (!product || !product->is_elementwise() || !product->spec.epilogue.empty() ||
      tensors.is_fixed(product->weights))
    return;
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
