#include "ops/sparse_conv.h"

#include <algorithm>

#include "kernels/element.h"

namespace tflite_ops {
namespace {

// Every product needs its own weight, so those of one pass along a row must stay in the first-level cache.
constexpr int64_t kPassBytes = 28 << 10;

// `compress` keeps a bit for each input of a block in each of a window's two columns.
constexpr int64_t kMaxBlockInputs = 32;

}  // namespace

bool SparseConv::suits(const Geometry& g, const ConvSpec& spec) {
  const auto plain = [](const Axis& axis) { return axis.stride == 1 && axis.dilation == 1; };
  const bool applies = spec.kind == ConvKind::kDense && plain(spec.y) && plain(spec.x) && g.window_index &&
                       (spec.x.kernel == 3 || spec.x.kernel == 5 || spec.x.kernel == 7) && windows_tile(g) &&
                       g.y.pad == 0 && g.x.pad == 0 && g.y.pooled > 0 && g.x.pooled > 0 &&
                       std::max(g.x.full, g.x.pooled) <= 1 << 16;
  // Each value must have enough products to pay for its listing, or Winograd's dense form is faster.
  const int64_t products = spec.y.kernel * spec.x.kernel * spec.channels / (best_kernels().vector_bytes / 4);
  return applies && g.x.kernel == 2 && g.y.kernel >= 2 && spec.channels * 2 >= best_kernels().vector_bytes &&
         products >= 64;
}

SparseConv::SparseConv(Unpool unpool, ConvSpec spec, const float* weights, const float* bias)
    : unpool_(std::move(unpool)), spec_(std::move(spec)), kernels_(best_kernels()), finisher_(spec_, 1) {
  const Geometry& g = geometry();
  const int64_t lanes = kernels_.vector_bytes / 4, vectors = ceil_div(spec_.channels, lanes);
  const SparseTile widest = kernels_.sparse(spec_.x.kernel, vectors);
  output_blocks_ = ceil_div(vectors, widest.vectors);
  tile_ = kernels_.sparse(spec_.x.kernel, ceil_div(vectors, output_blocks_));
  block_channels_ = tile_.vectors * lanes;
  input_size_ = spec_.x.kernel * block_channels_;
  input_blocks_ =
      ceil_div(g.channels, std::clamp<int64_t>(kPassBytes / (4 * input_size_), 1, kMaxBlockInputs));
  block_inputs_ = ceil_div(g.channels, input_blocks_);
  starts_bytes_ = round_up(g.y.kernel * (g.x.full + 1) * 4, sizeof(SparseEntry));
  block_bytes_ = starts_bytes_ + g.x.pooled * block_inputs_ * static_cast<int64_t>(sizeof(SparseEntry));

  packed_size_ = count_elements({output_blocks_, spec_.y.kernel, g.channels, input_size_});
  packed_ = Buffer<float>(packed_size_);
  std::fill_n(packed_.get(), packed_size_, 0.0f);
  bias_.resize(output_blocks_ * block_channels_);
  if (bias) std::copy_n(bias, spec_.channels, bias_.begin());
  for (int64_t output = 0; output < spec_.channels; ++output) {
    for (int64_t y = 0; y < spec_.y.kernel; ++y) {
      float* row = weights_of(output / block_channels_, y) + output % block_channels_;
      for (int64_t x = spec_.x.kernel - 1; x >= 0; --x) {
        for (int64_t input = 0; input < g.channels; ++input)
          row[input * input_size_ + x * block_channels_] = *weights++;
      }
    }
  }
}

float* SparseConv::weights_of(int64_t output_block, int64_t y) const {
  return packed_.get() + (output_block * spec_.y.kernel + y) * geometry().channels * input_size_;
}

SparseConv::Lists SparseConv::lists_at(const Rows& lists, int64_t pooled_row, int64_t block) const {
  char* start = lists.row<char>(pooled_row) + block * block_bytes_;
  return {reinterpret_cast<int32_t*>(start), reinterpret_cast<SparseEntry*>(start + starts_bytes_)};
}

// Returns how many indices named a cell.
template <class I>
int64_t SparseConv::compress_block(const float* values, const I* indices, Range channels, int64_t y,
                                   Lists lists) const {
  const Geometry g = geometry();
  const int64_t inputs = channels.end - channels.begin, step = input_size_;
  int64_t placed = 0;
  int32_t count = 0;
  for (int64_t dy = 0; dy < real_taps(g.y, y).end; ++dy) {
    for (int64_t x = 0, first = channels.begin; x < g.x.full; first += g.channels) {
      // A bit for each channel of each cell. Where a value lies is as good as random, so no branch may ask.
      const auto width = static_cast<uint64_t>(lesser(g.x.kernel, g.x.full - x));
      uint64_t cells = 0;
      for (int64_t i = 0; i < inputs && x < g.x.pooled * g.x.kernel; ++i) {
        const auto dx = static_cast<uint64_t>(read_index(indices[first + i]) - dy * g.x.kernel);
        const uint64_t here = dx < width, keep = bit_cast<uint32_t>(values[first + i]) << 1 != 0;
        cells |= (here & keep) << (dx * kMaxBlockInputs + i) % 64;
        placed += here;
      }
      for (uint64_t dx = 0; dx < width; ++dx, ++x, cells >>= kMaxBlockInputs) {
        *lists.starts++ = count;
        for (auto rest = static_cast<uint32_t>(cells); rest != 0; rest &= rest - 1) {
          const int i = __builtin_ctz(rest);
          lists.entries[count++] = {values[first + i], static_cast<int32_t>(i * step)};
        }
      }
    }
    *lists.starts++ = count;
  }
  return placed;
}

void SparseConv::compress(const Rows& values, const Rows& indices, const Rows& lists, Range rows) const {
  const Geometry& g = geometry();
  with_index_type(unpool_.plan().indices.type, [&](auto zero) {
    using I = decltype(zero);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      int64_t placed = 0;
      for (int64_t block = 0; block < input_blocks_; ++block) {
        const Range channels = {block * block_inputs_, std::min((block + 1) * block_inputs_, g.channels)};
        placed += compress_block(values.row(row), indices.row<I>(row), channels, row % g.y.pooled,
                                 lists_at(lists, row, block));
      }
      if (placed != g.x.pooled * g.channels) unpool_.check_rows(indices.row<I>(0), {row, row + 1});
    }
  });
}

void SparseConv::run(const ConvData& data, Range rows) const {
  const Geometry& g = geometry();
  const int64_t width = spec_.x.pooled;
  float* sums = static_cast<float*>(data.scratch);
  SparseRun run = {nullptr, nullptr, g.x.full, width, spec_.x.pad, nullptr, sums};
  for (int64_t block = 0; block < output_blocks_; ++block) {
    const int64_t first = block * block_channels_;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t x = 0; x < width; ++x)
        std::copy_n(&bias_[first], block_channels_, sums + x * block_channels_);
      const int64_t image = row / spec_.y.pooled, y = row % spec_.y.pooled;
      const Range taps = real_taps(spec_.y, y);
      for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
        const int64_t unpooled = position(spec_.y, y, tap), window = unpooled / g.y.kernel;
        for (int64_t inputs = 0; inputs < input_blocks_ && window < g.y.pooled; ++inputs) {
          const Lists lists = lists_at(data.sources[0], image * g.y.pooled + window, inputs);
          run.entries = lists.entries, run.starts = lists.starts + unpooled % g.y.kernel * (g.x.full + 1);
          run.weights = weights_of(block, tap) + inputs * block_inputs_ * input_size_;
          tile_.run(run);
        }
      }
      kernels_.finish(finisher_.at(data, row, 0, 1), sums, block_channels_, {0, width},
                      {first, std::min(first + block_channels_, spec_.channels)});
    }
  }
}

}  // namespace tflite_ops
