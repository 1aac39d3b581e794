// RESIZE_BILINEAR and RESIZE_NEAREST_NEIGHBOR, to a constant size: x -> y.
#include <algorithm>
#include <bit>
#include <cmath>

#include "fusion/fuser.h"
#include "fusion/groups/resample.h"
#include "kernels/table.h"
#include "layers/list.h"

namespace tflite_ops {
namespace {

// The runtime's TfLiteResizeBilinearParams and TfLiteResizeNearestNeighborParams: two bools.
struct ResizeParams {
  uint8_t align_corners, half_pixel_centers;
};

// A float holds a position up to this, and a half.
constexpr int64_t kMostExactPosition = 1 << 22;

// Positions are worked out in float, as the runtime does, since its rounding decides the nearest pixel.
struct Scaling {
  Blend at(int64_t position, int64_t input, int64_t output) const {
    const int64_t inset = options.align_corners && output > 1 ? 1 : 0;
    const float scale = static_cast<float>(input - inset) / static_cast<float>(output - inset);
    const float half = options.half_pixel_centers ? 0.5f : 0;
    // Stored, so that no compiler fuses the product with the difference below.
    const volatile float scaled = (static_cast<float>(position) + half) * scale;
    const auto within = [&](float whole) {
      return std::clamp<int64_t>(static_cast<int64_t>(whole), 0, input - 1);
    };
    if (nearest)
      return {.first = within(options.align_corners ? std::round(scaled) : std::floor(scaled)), .count = 1};
    const float place = scaled - half;
    const int64_t first = within(std::floor(place));
    return {.first = first,
            .count = within(std::ceil(place)) - first + 1,
            .weight = place - static_cast<float>(first)};
  }

  // Only with a power of two is every position exact.
  bool keeps_mean(int64_t input, int64_t output) const {
    const bool is_even = !options.align_corners && (nearest || options.half_pixel_centers);
    return is_even && output % input == 0 && std::has_single_bit<uint64_t>(output / input) &&
           output <= kMostExactPosition;
  }

  ResizeParams options;
  bool nearest;
};

class ResizeLayer final : public Layer {
 public:
  ResizeLayer(const Scaling& scaling, Shape size) : scaling_(scaling), size_(std::move(size)) {}

  Shape output_shape(const Node& node, const Tensors& tensors) const override {
    const Shape& input = tensors.image_shape(node.inputs[0]);
    if (input[kHeight] == 0 || input[kWidth] == 0)
      fail("the input has shape ", input, ", but must have a pixel");
    return {input[kBatch], size_[0], size_[1], input[kChannels]};
  }

  Work unfused_work(const Node& node, const Tensors& tensors) const override {
    return pass_over(tensors, node);
  }

  Numbers numbers(const Node&, const Tensors&) const override { return Numbers::kLevelsAsFloats; }

  void fuse(const Node& node, Fuser& fuser) const override {
    ResampleGroup resize;
    resize.kernel = "resize";
    resize.blend = f32_kernels().interpolate;
    resize.input = node.inputs[0];
    const Shape& input = fuser.tensors().shape(node.inputs[0]);
    const Shape& output = fuser.tensors().shape(node.outputs[0]);
    resize.keeps_mean = scaling_.keeps_mean(input[kHeight], output[kHeight]) &&
                        scaling_.keeps_mean(input[kWidth], output[kWidth]);
    resize.doubles = scaling_.nearest && resize.keeps_mean && output[kHeight] == 2 * input[kHeight] &&
                     output[kWidth] == 2 * input[kWidth];
    resize.blend_at = [scaling = scaling_, input, output](size_t axis, int64_t position) {
      return scaling.at(position, input[axis], output[axis]);
    };
    fuser.add(std::move(resize), node);
  }

 private:
  Scaling scaling_;
  Shape size_;
};

Node read_resize(const BuiltinReader& node, bool nearest) {
  const int image = node.image(0);
  const Scaling scaling = {.options = node.options<ResizeParams>(), .nearest = nearest};
  const Shape size = node.integers(1, 2);
  require(std::min(size[0], size[1]) > 0, "its size is not positive");
  require(!scaling.options.align_corners || !scaling.options.half_pixel_centers,
          "it aligns both corners and centres");
  return node.make({image}, std::make_shared<ResizeLayer>(scaling, size));
}

}  // namespace

Node read_resize_bilinear(const BuiltinReader& node) { return read_resize(node, false); }
Node read_resize_nearest(const BuiltinReader& node) { return read_resize(node, true); }

}  // namespace tflite_ops
