#include "ops/quantized/conv.h"

#include <algorithm>
#include <cstring>

#include "kernels/table.h"

namespace tflite_ops {

QuantizedConv::QuantizedConv(ConvSpec spec, const QuantizedOperands& operands)
    : spec_(std::move(spec)),
      blocking_(Blocking::cheapest(spec_)),
      form_(form_of(blocking_.reading)),
      epilogue_(spec_, operands, blocking_.merged * spec_.channels),
      lanes_(i8_kernels().lanes) {
  const int64_t phases = spec_.kind == ConvKind::kTransposed ? std::min(spec_.y.stride, spec_.y.output) : 1;
  for (int64_t row = 0; row < phases; ++row) add_phase(row, operands);
  const int64_t block_bytes = weight_bytes_ / std::ssize(blocking_.blocks);
  panel_blocks_ = std::max<int64_t>(profile().caches.panel_bytes / block_bytes, 1);

  for (const Block& block : blocking_.blocks) widen_margins(block);
  int64_t widest_pixel = 0;
  for (const ChannelSpan& source : spec_.sources) widest_pixel = std::max(widest_pixel, source.pixel_stride);
  padding_.assign(count_elements({margins_.left + spec_.x.input + margins_.right, widest_pixel}),
                  static_cast<uint8_t>(operands.input.zero_point));
}

double QuantizedConv::relative_cost(const ConvSpec& spec) {
  return form_of(spec.kind == ConvKind::kDepthwise ? Reading::kOwn : Reading::kShared).cost;
}

void QuantizedConv::add_phase(int64_t first_row, const QuantizedOperands& operands) {
  Phase& phase = phases_.emplace_back();
  for (int64_t tap = 0; tap < spec_.y.kernel; ++tap) {
    if (input_of(spec_.kind, spec_.y, first_row, tap)) phase.kernel_rows.push_back(tap);
  }
  for (const Block& block : blocking_.blocks) {
    phase.blocks.push_back(pack_block(spec_, operands, blocking_, block, phase.kernel_rows));
    weight_bytes_ += phase.blocks.back().bytes;
  }
}

// From the block's first channel to the end of the row.
int64_t QuantizedConv::levels_in_row(const Block& block) const {
  return spec_.x.output * spec_.channels - block.channel;
}

void QuantizedConv::widen_margins(const Block& block) {
  const int64_t pixels = ceil_div(levels_in_row(block), blocking_.merged * spec_.channels);
  if (pixels <= 0) return;
  const int64_t read = blocking_.reading == Reading::kShared ? kSharedInputs : block.vectors * lanes_;
  for (const Slot& slot : block.slots) {
    const int64_t pixel_stride = spec_.sources[slot.source].pixel_stride;
    const int64_t end = (pixels - 1) * blocking_.input_step + ceil_div(slot.offset + read, pixel_stride);
    margins_.left = std::max(margins_.left, -floor_div(slot.offset, pixel_stride));
    margins_.right = std::max(margins_.right, end - spec_.x.input);
  }
}

bool QuantizedConv::repeats_outputs() const {
  int64_t computed = 0;
  for (const Block& block : blocking_.blocks) computed += block.vectors * lanes_;
  return computed > blocking_.merged * spec_.channels;
}

void QuantizedConv::list_lines(const ConvData& data, const Phase& phase, int64_t row, Line* lines) const {
  const int64_t image = row / spec_.y.output;
  for (int64_t tap : phase.kernel_rows) {
    const int64_t input = *input_of(spec_.kind, spec_.y, row - image * spec_.y.output, tap);
    for (size_t i = 0; i < spec_.sources.size(); ++i) {
      const int64_t pixel_stride = spec_.sources[i].pixel_stride;
      *lines++ = {.input = Range{0, spec_.y.input}.contains(input)
                               ? data.sources[i].row<uint8_t>(image * spec_.y.input + input)
                               : padding_.data() + margins_.left * pixel_stride,
                  .stride = blocking_.input_step * pixel_stride};
    }
  }
}

void QuantizedConv::run(const ConvData& data, Range rows) const {
  auto* lines = static_cast<Line*>(data.scratch);
  const CountEpilogue epilogue = epilogue_.view();
  I8ConvRun run = {.lines = lines,
                   .spacing = blocking_.spacing,
                   .stride = blocking_.merged * spec_.channels,
                   .epilogue = &epilogue};
  for (size_t first = 0; first < blocking_.blocks.size(); first += panel_blocks_) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const Phase& phase = phases_[row % spec_.y.output % phases_.size()];
      list_lines(data, phase, row, lines);
      for (size_t i = first; i < std::min(first + panel_blocks_, blocking_.blocks.size()); ++i) {
        const PackedBlock& packed = phase.blocks[i];
        run.pieces = packed.pieces.data();
        run.pieces_end = run.pieces + packed.pieces.size();
        run.weights = packed.weights.get();
        run.is_steep = packed.is_steep;
        run_block(data, row, blocking_.blocks[i], run);
      }
    }
  }
}

void QuantizedConv::run_block(const ConvData& data, int64_t row, const Block& block, I8ConvRun& run) const {
  // What is left of the row for this block in its last merged pixel.
  const int64_t last = (blocking_.pixels - 1) * run.stride;
  const int64_t left_over = levels_in_row(block) - last;
  const bool is_whole = left_over >= block.vectors * lanes_;
  if (levels_in_row(block) <= 0) return;
  run.channel = block.channel;
  run.pixels = {0, blocking_.pixels - !is_whole};
  run.output = data.output.row<uint8_t>(row) + block.channel;
  run.residual = spec_.residual_channels ? data.residual.row<uint8_t>(row) + block.channel : nullptr;
  form_.kernels[block.vectors](run);
  if (is_whole || left_over <= 0) return;

  // The row ends within the block, so that pixel goes through a buffer.
  uint8_t buffer[kMostBlockLanes] = {};
  if (run.residual) std::memcpy(buffer, run.residual + last, left_over);
  I8ConvRun rest = run;
  rest.pixels = {run.pixels.end, blocking_.pixels};
  rest.residual = rest.output = buffer;
  rest.stride = 0;
  form_.kernels[block.vectors](rest);
  std::memcpy(run.output + last, buffer, left_over);
}

}  // namespace tflite_ops
