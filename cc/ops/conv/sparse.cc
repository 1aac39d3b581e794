#include "ops/conv/sparse.h"

#include <algorithm>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// Keeps the entries of a row countable in 32 bits.
constexpr int64_t kMostWidth = 1 << 16;

// Each value must have this many vector products to pay for its listing, or a dense form is faster.
constexpr int64_t kLeastProducts = 64;
constexpr int64_t kLeastVectors = 2;

}  // namespace

const char* SparseConv::refusal(const Geometry& g, const ConvSpec& spec) {
  const auto is_plain = [](const ConvAxis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  if (spec.kind != ConvKind::kDense || !is_plain(spec.y) || !is_plain(spec.x))
    return "the convolution after it is depthwise, grouped, transposed, strided or dilated";
  if (spec.x.kernel != 3 && spec.x.kernel != 5 && spec.x.kernel != 7)
    return "the convolution after it is not 3, 5 or 7 columns wide";
  if (!g.window_index) return "its indices are not window offsets";
  if (!windows_tile(g) || g.y.pad != 0 || g.x.pad != 0 || g.x.kernel != 2 || g.y.kernel < 2)
    return "its windows are not two columns wide, side by side and unpadded";
  if (g.y.pooled == 0 || g.x.pooled == 0 || std::max(g.x.full, g.x.pooled) > kMostWidth)
    return "its rows are empty or very long";
  const int64_t lanes = f32_kernels().lanes;
  if (spec.channels < kLeastVectors * lanes ||
      spec.y.kernel * spec.x.kernel * spec.channels / lanes < kLeastProducts)
    return "the convolution after it is too small to gain from skipping zeros";
  return nullptr;
}

SparseConv::SparseConv(Unpool unpool, ConvSpec spec, const float* weights, const float* bias)
    : unpool_(std::move(unpool)), spec_(std::move(spec)), kernels_(f32_kernels()), epilogue_(spec_, 1) {
  const Geometry& g = geometry();
  const int64_t vectors = ceil_div(spec_.channels, kernels_.lanes);
  output_blocks_ = ceil_div(vectors, kernels_.sparse(spec_.x.kernel, vectors).vectors);
  tile_ = kernels_.sparse(spec_.x.kernel, ceil_div(vectors, output_blocks_));
  block_channels_ = tile_.vectors * kernels_.lanes;
  input_size_ = spec_.x.kernel * block_channels_;

  // Every product needs its own weight, so those of one pass along a row must stay in the nearest cache.
  const int64_t cached_inputs = profile().caches.sparse_weight_bytes / (kFloatBytes * input_size_);
  input_blocks_ = ceil_div(g.channels, std::clamp<int64_t>(cached_inputs, 1, ListRun::kMostChannels));
  block_inputs_ = ceil_div(g.channels, input_blocks_);
  starts_bytes_ = round_up(g.y.kernel * (g.x.full + 1) * sizeof(int32_t), sizeof(SparseEntry));
  block_bytes_ = starts_bytes_ + g.x.pooled * block_inputs_ * static_cast<int64_t>(sizeof(SparseEntry));
  pack(weights, bias);
}

void SparseConv::pack(const float* weights, const float* bias) {
  const int64_t inputs = geometry().channels;
  packed_size_ = count_elements({output_blocks_, spec_.y.kernel, inputs, input_size_});
  packed_ = Buffer<float>(packed_size_);
  std::fill_n(packed_.get(), packed_size_, 0.0f);
  bias_.resize(output_blocks_ * block_channels_);
  std::copy_n(bias, spec_.channels, bias_.begin());
  for (int64_t output = 0; output < spec_.channels; ++output) {
    for (int64_t y = 0; y < spec_.y.kernel; ++y) {
      float* row = weights_of(output / block_channels_, y) + output % block_channels_;
      for (int64_t x = spec_.x.kernel - 1; x >= 0; --x) {
        for (int64_t input = 0; input < inputs; ++input)
          row[input * input_size_ + x * block_channels_] = *weights++;
      }
    }
  }
}

float* SparseConv::weights_of(int64_t output_block, int64_t y) const {
  return packed_.get() + (output_block * spec_.y.kernel + y) * geometry().channels * input_size_;
}

SparseConv::Lists SparseConv::lists_at(const Rows& lists, int64_t pooled_row, int64_t block,
                                       int64_t window_row) const {
  char* start = lists.row<char>(pooled_row) + block * block_bytes_;
  return {.starts = reinterpret_cast<int32_t*>(start) + window_row * (geometry().x.full + 1),
          .entries = reinterpret_cast<SparseEntry*>(start + starts_bytes_)};
}

// Returns how many indices named a cell.
int64_t SparseConv::list_block(const Rows& values, const Rows& indices, const Rows& lists, int64_t row,
                               int64_t block) const {
  const Geometry& g = geometry();
  const Type index_type = unpool_.plan().indices.type;
  const int64_t first = block * block_inputs_;
  ListCounts counts;
  for (int64_t window_row = 0; window_row < real_taps(g.y, row % g.y.pooled).end; ++window_row) {
    const Lists to = lists_at(lists, row, block, window_row);
    const ListRun run = {.values = values.row(row) + first,
                         .indices = indices.row<char>(row) + first * size_of(index_type),
                         .windows = g.x.pooled,
                         .pixel_stride = g.channels,
                         .channels = std::min(block_inputs_, g.channels - first),
                         .window_row = window_row,
                         .width = g.x.full,
                         .weight_stride = input_size_,
                         .starts = to.starts,
                         .entries = to.entries};
    counts = kernels_.list_values(index_type)(run, counts);
  }
  return counts.placed;
}

void SparseConv::list_values(const Rows& values, const Rows& indices, const Rows& lists, Range rows) const {
  const Geometry& g = geometry();
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    int64_t placed = 0;
    for (int64_t block = 0; block < input_blocks_; ++block)
      placed += list_block(values, indices, lists, row, block);
    if (placed != g.x.pooled * g.channels) unpool_.check_rows(indices.row<void>(0), {row, row + 1});
  }
}

void SparseConv::accumulate_row(const Rows& lists, int64_t row, int64_t block, float* sums) const {
  const Geometry& g = geometry();
  const int64_t image = row / spec_.y.output;
  const int64_t y = row % spec_.y.output;
  const Range taps = spec_.y.real_taps(y);
  for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
    const int64_t unpooled = spec_.y.position(y, tap);
    const int64_t window = unpooled / g.y.kernel;
    for (int64_t inputs = 0; inputs < input_blocks_ && window < g.y.pooled; ++inputs) {
      const Lists from = lists_at(lists, image * g.y.pooled + window, inputs, unpooled % g.y.kernel);
      tile_.run({.entries = from.entries,
                 .starts = from.starts,
                 .input_width = g.x.full,
                 .output_width = spec_.x.output,
                 .pad = spec_.x.pad,
                 .weights = weights_of(block, tap) + inputs * block_inputs_ * input_size_,
                 .sums = sums});
    }
  }
}

void SparseConv::run(const ConvData& data, Range rows) const {
  const int64_t width = spec_.x.output;
  float* sums = static_cast<float*>(data.scratch);
  for (int64_t block = 0; block < output_blocks_; ++block) {
    const int64_t first = block * block_channels_;
    const Range channels = {first, std::min(first + block_channels_, spec_.channels)};
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t x = 0; x < width; ++x)
        std::copy_n(&bias_[first], block_channels_, sums + x * block_channels_);
      accumulate_row(data.sources[0], row, block, sums);
      kernels_.finish(epilogue_.at(data, row, 0, 1), sums, block_channels_, {0, width}, channels);
    }
  }
}

}  // namespace tflite_ops
