#include "ops/conv/winograd.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// With more pairs of input and output channels, twice the weights would show in peak memory.
constexpr int64_t kFewPairs = 128 * 128;

// What the transforms cost for each channel of a point, in products.
constexpr int64_t kTransformProducts = 12;

constexpr double kMostRelativeCost = 0.9;

// Tiles are numbered so that those before `tile` cover all rows above its first.
int64_t first_row(const ConvAxis& y, int outputs, int64_t tile) {
  return tile / y.dilation * y.dilation * outputs + tile % y.dilation;
}

int64_t count_tiles(const ConvAxis& y, int outputs) {
  const int64_t span = y.dilation * outputs;
  return y.output / span * y.dilation + std::min(y.output % span, y.dilation);
}

// An odd number of cache lines, so that the same place in each row falls into a set of its own.
int64_t row_stride(int64_t floats) { return (ceil_div(floats, kLineFloats) | 1) * kLineFloats; }

}  // namespace

bool WinogradConv::suits(const ConvSpec& spec) {
  const ConvAxis& y = spec.y;
  const ChannelSpan& source = spec.sources.front();
  if (spec.kind != ConvKind::kDense || spec.sources.size() != 1 || source.count != source.pixel_stride ||
      y.stride != 1 || (y.kernel != 3 && y.kernel != 5 && y.kernel != 7)) {
    return false;
  }
  // Narrow layers spend the gain on the transforms.
  if (std::min(source.count, spec.channels) < kLineFloats || spec.x.input == 0) return false;
  const int64_t pairs = source.count * spec.channels;
  const int64_t elements = y.input * spec.x.input * source.count + y.output * spec.x.output * spec.channels;
  if (pairs > kFewPairs && pairs * y.kernel * spec.x.kernel > elements) return false;
  return relative_cost(spec) < kMostRelativeCost;
}

double WinogradConv::relative_cost(const ConvSpec& spec) {
  const ConvAxis& y = spec.y;
  const WinogradTile tile = winograd_tile(static_cast<int>(y.kernel));
  int64_t direct_rows = 0;
  for (int64_t row = 0; row < y.output; ++row) direct_rows += std::max<int64_t>(y.real_taps(row).size(), 0);
  const int64_t row_products = spec.x.kernel * spec.input_channels() * spec.channels;
  const int64_t point_products = row_products + kTransformProducts * (spec.input_channels() + spec.channels);
  return static_cast<double>(count_tiles(y, tile.outputs) * tile.points * point_products) /
         static_cast<double>(std::max<int64_t>(direct_rows * row_products, 1));
}

WinogradConv::WinogradConv(ConvSpec spec, const float* weights, const float* bias)
    : spec_(std::move(spec)),
      kernels_(f32_kernels()),
      tile_(winograd_tile(static_cast<int>(spec_.y.kernel))),
      tiles_per_image_(count_tiles(spec_.y, tile_.outputs)),
      epilogue_(spec_, 1) {
  ConvSpec one_row;
  one_row.x = spec_.x;
  one_row.sources = spec_.sources;
  one_row.channels = spec_.channels;
  const int64_t inputs = spec_.input_channels();
  const int64_t row_weights = spec_.x.kernel * inputs;
  std::vector<float> evaluated(spec_.channels * row_weights);
  for (int point = 0; point < tile_.points; ++point) {
    for (int64_t output = 0; output < spec_.channels; ++output) {
      for (int64_t i = 0; i < row_weights; ++i) {
        double sum = 0;
        for (int tap = 0; tap < tile_.taps; ++tap)
          sum += tile_.weights_to_points[point][tap] * weights[(output * tile_.taps + tap) * row_weights + i];
        evaluated[output * row_weights + i] = static_cast<float>(sum);
      }
    }
    points_.emplace_back(one_row).pack(evaluated.data(), point == kUnitPoint ? bias : nullptr);
  }
  const Margins margins = points_.front().margins();
  zeros_.resize(spec_.x.input * inputs);
  left_ = round_up(margins.left * inputs, kLineFloats);
  input_stride_ = row_stride(left_ + (spec_.x.input + margins.right) * inputs);
  output_stride_ = row_stride(spec_.x.output * spec_.channels + kLineFloats);
}

// The inputs at the points, which the outputs then replace; the products; and the convolutions' own memory.
int64_t WinogradConv::scratch_bytes() const {
  return tile_.points * (std::max(input_stride_, output_stride_) + output_stride_) *
             static_cast<int64_t>(sizeof(float)) +
         points_.front().scratch_bytes();
}

void WinogradConv::run(const ConvData& data, Range tiles) const {
  const ConvAxis& y = spec_.y;
  const WinogradKernels transforms = kernels_.winograd(y.kernel);
  const int64_t input_length = zeros_.size();
  const int64_t stride = std::max(input_stride_, output_stride_);
  float *inputs[kMaxPoints], *products[kMaxPoints], *outputs[kMaxPoints];
  float* scratch = static_cast<float*>(data.scratch);
  for (int point = 0; point < tile_.points; ++point, scratch += stride + output_stride_) {
    outputs[point] = scratch;
    inputs[point] = scratch + left_;
    products[point] = scratch + stride;
  }
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    const int64_t image = tile / tiles_per_image_;
    const int64_t first = first_row(y, tile_.outputs, tile % tiles_per_image_);
    const float* rows[kMaxPoints];
    for (int i = 0; i < tile_.points; ++i) {
      const int64_t row = y.position(first, i);
      rows[i] = row >= 0 && row < y.input ? data.sources->row(image * y.input + row) : zeros_.data();
    }
    transforms.to_points(rows, inputs, input_length);
    for (int point = 0; point < tile_.points; ++point) {
      std::fill(inputs[point] - left_, inputs[point], 0.0f);
      std::fill(inputs[point] + input_length, inputs[point] - left_ + input_stride_, 0.0f);
      const Rows source = {reinterpret_cast<uintptr_t>(inputs[point]), 0};
      points_[point].run({&source, {}, {reinterpret_cast<uintptr_t>(products[point]), 0}, scratch}, {0, 1});
    }
    transforms.from_points(products, outputs, spec_.x.output * spec_.channels);
    for (int64_t i = 0, row = first; i < tile_.outputs && row < y.output; ++i, row += y.dilation) {
      kernels_.finish(epilogue_.at(data, image * y.output + row, 0, 1), outputs[i], spec_.channels,
                      {0, spec_.x.output}, {0, spec_.channels});
    }
  }
}

}  // namespace tflite_ops
