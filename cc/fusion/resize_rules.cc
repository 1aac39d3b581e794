#include "fusion/resize_rules.h"

#include <algorithm>
#include <utility>

#include "fusion/groups/arithmetic.h"
#include "fusion/groups/resample.h"

namespace tflite_ops {
namespace {

// Adds a 1x1 convolution that reads the resize's input in place of its output. Returns the result.
int add_before(const ResampleGroup& resize, ConvGroup conv, const Node& node, Fuser& fuser) {
  Shape shape = fuser.tensors().shape(resize.input);
  shape[kChannels] = conv.spec.channels;
  conv.sources = {resize.input};
  conv.spec.y = {.input = shape[kHeight], .output = shape[kHeight]};
  conv.spec.x = {.input = shape[kWidth], .output = shape[kWidth]};
  const int output = fuser.tensors().add({TensorSpec{Type::kFloat32, shape}});
  fuser.add(std::move(conv), node, {output});
  return output;
}

// A 1x1 convolution commutes with a resize, whose weights add up to one. Before one that enlarges, it has
// fewer pixels to work on.
struct PrecedeResize {
  static bool matches(const ResampleGroup& resize, const ConvGroup& conv, const Tensors& tensors) {
    return resize.enlarges(tensors) && conv.spec.is_dense_1x1();
  }

  static Reason refusal(const ResampleGroup& resize, const ConvGroup& conv, Fuser& fuser) {
    if (!fuser.is_private(resize.outputs[0]))
      return "its output is needed by more than the convolution after it";
    if (conv.spec.channels > conv.spec.input_channels()) return "the convolution after it adds channels";
    return kLegal;
  }

  static void rewrite(ResampleGroup resize, ConvGroup conv, const Node& node, Fuser& fuser) {
    // An activation does not commute, so it stays last.
    std::vector<Pointwise> activation = std::exchange(conv.spec.epilogue, {});
    resize.input = add_before(resize, std::move(conv), node, fuser);
    if (activation.empty()) return fuser.add(std::move(resize), node);
    const int resized = fuser.tensors().add({fuser.tensors().spec(node.outputs[0])});
    fuser.add(std::move(resize), node, {resized});
    ConvGroup last = ConvGroup::passing_through(fuser.tensors(), resized);
    last.spec.epilogue = std::move(activation);
    fuser.add(std::move(last), node);
  }
};

// A 1x1 convolution of a concatenation is a sum of convolutions, one for each source. That of a source which
// was enlarged can precede its resize. Pyramid pooling, and the heads of HRNet and SegFormer, have such
// sources.
class SplitOffResizedSources {
 public:
  SplitOffResizedSources(Fuser& fuser, const Node& node, const ConvGroup& conv)
      : fuser_(fuser), node_(node), conv_(conv), output_(fuser.tensors().spec(node.outputs[0])) {
    for (size_t source = 0; source < conv.sources.size(); ++source) {
      const ResampleGroup* resize = fuser.producer<ResampleGroup>(conv.sources[source]);
      const bool is_last_one = staying_.empty() && source + 1 == conv.sources.size();
      (resize && !is_last_one && gains(source, *resize) ? leaving_ : staying_).push_back(source);
    }
  }

  bool matches() const { return !leaving_.empty(); }

  void rewrite() {
    std::vector<int> terms;
    for (size_t source : leaving_) terms.push_back(add_term(source));
    int sum = fuser_.tensors().add({output_});
    ConvGroup rest = part_for(staying_);
    rest.bias = conv_.bias;
    rest.nodes = conv_.nodes;
    fuser_.add(std::move(rest), node_, {sum});
    // So far the epilogue holds at most the node's own activation, which must follow the sum.
    const Clamp activation = conv_.spec.epilogue.empty() ? Clamp{} : conv_.spec.epilogue[0].bounds;
    for (int term : terms) {
      const bool is_last = term == terms.back();
      const int next = is_last ? node_.outputs[0] : fuser_.tensors().add({output_});
      fuser_.add(ArithmeticGroup(Arithmetic::kAdd, {sum, term}, is_last ? activation : Clamp{}), node_,
                 {next});
      sum = next;
    }
  }

 private:
  // A sum broadcasts one pixel, which then needs no resize.
  bool is_one_pixel(int image) const {
    const Shape& shape = fuser_.tensors().shape(image);
    return shape[kHeight] == 1 && shape[kWidth] == 1;
  }

  bool gains(size_t source, const ResampleGroup& resize) const {
    // The resize writes the term, and the sum reads two tensors and writes one.
    constexpr double kPasses = 4;
    const Tensors& tensors = fuser_.tensors();
    if (is_one_pixel(resize.input)) return true;
    const double pixels = static_cast<double>(count_elements(output_.shape) / conv_.spec.channels);
    const double few_pixels =
        static_cast<double>(tensors.rows(resize.input) * tensors.shape(resize.input)[kWidth]);
    const Work saved = {
        .products = (pixels - few_pixels) * conv_.spec.sources[source].count * conv_.spec.channels,
        .bytes = 2 * pixels * conv_.spec.sources[source].count * kFloatBytes};
    const Work added = {.bytes = kPasses * pixels * conv_.spec.channels * kFloatBytes};
    return resize.enlarges(tensors) && saved.cycles() > added.cycles();
  }

  // The sums of only these sources, with no bias.
  ConvGroup part_for(const std::vector<size_t>& sources) const {
    ConvGroup part = conv_;
    part.bias = kNoTensor;
    part.spec.epilogue.clear();
    part.sources.clear();
    part.spec.sources.clear();
    part.selection = {.of = conv_.spec.input_channels()};
    int64_t first = 0;
    for (size_t source = 0; source < conv_.sources.size(); ++source) {
      const ChannelSpan& span = conv_.spec.sources[source];
      first += span.count;
      if (!std::binary_search(sources.begin(), sources.end(), source)) continue;
      part.sources.push_back(conv_.sources[source]);
      part.spec.sources.push_back(span);
      part.selection->kept.push_back({first - span.count, first});
    }
    return part;
  }

  // Returns the tensor that has this source's sums.
  int add_term(size_t source) {
    ResampleGroup resize = *fuser_.producer<ResampleGroup>(conv_.sources[source]);
    ConvGroup part = part_for({source});
    part.nodes = resize.nodes;
    const bool broadcasts = is_one_pixel(resize.input);
    resize.input = add_before(resize, std::move(part), node_, fuser_);
    if (broadcasts) return resize.input;
    const int term = fuser_.tensors().add({output_});
    fuser_.add(std::move(resize), node_, {term});
    return term;
  }

  Fuser& fuser_;
  const Node& node_;
  const ConvGroup& conv_;
  TensorSpec output_;
  std::vector<size_t> leaving_, staying_;
};

}  // namespace

bool precede_resize(Fuser& fuser, const Node& node, const ConvGroup& conv) {
  const ResampleGroup* resize = fuser.producer<ResampleGroup>(conv.sources[0]);
  if (!resize || !PrecedeResize::matches(*resize, conv, fuser.tensors())) return false;
  if (const Reason reason = PrecedeResize::refusal(*resize, conv, fuser)) {
    fuser.note_refusal(resize->nodes.front(), reason);
    return false;
  }
  PrecedeResize::rewrite(*resize, conv, node, fuser);
  return true;
}

bool split_off_resized_sources(Fuser& fuser, const Node& node, const ConvGroup& conv) {
  // Each source that leaves is a group, which copies the list of them all.
  constexpr size_t kMostSources = 16;
  const bool is_plain = !conv.is_quantized() && conv.has_fixed_weights(fuser.tensors());
  if (!is_plain || !conv.spec.is_dense_1x1() || conv.sources.size() > kMostSources) return false;
  SplitOffResizedSources rule(fuser, node, conv);
  if (rule.matches()) rule.rewrite();
  return rule.matches();
}

}  // namespace tflite_ops
