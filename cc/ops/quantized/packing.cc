#include "ops/quantized/packing.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <span>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

// With this, any sum but zero gives the lowest or the highest level.
constexpr double kSaturatingMultiplier = 256;

class Packer {
 public:
  Packer(const ConvSpec& spec, const QuantizedOperands& operands, const Blocking& blocking,
         const Block& block)
      : spec_(spec),
        operands_(operands),
        blocking_(blocking),
        block_(block),
        lanes_(block.vectors * i8_kernels().lanes),
        step_size_(lanes_ * blocking.inputs_per_step()),
        weight_sums_(lanes_) {}

  void add_kernel_row(int64_t kernel_row, size_t first_line) {
    std::vector<int16_t> weights = weights_by_slot(kernel_row);
    // What a weight has beyond the kernel's largest goes into further steps. Only the few weights of a uint8
    // file that lie far from their zero point need those.
    for (bool has_more = true; has_more;) {
      has_more = false;
      for (size_t i = 0; i < block_.slots.size(); ++i) {
        const auto step = std::span(weights).subspan(i * step_size_, step_size_);
        if (is_zeros(step)) continue;
        add_to_pieces(static_cast<int32_t>(first_line + block_.slots[i].source), block_.slots[i].offset);
        take_step(step);
        has_more |= !is_zeros(step);
      }
    }
  }

  PackedBlock finish() {
    std::vector<int32_t> head(kHeadRows * lanes_);
    bool is_steep = false;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const auto set = [&](BlockHead row, int64_t value) {
        head[row * lanes_ + lane] = static_cast<int32_t>(value);
      };
      const int64_t output = (block_.channel + lane) % spec_.channels;
      // The kernel multiplies levels, so the bias takes off what their zero point adds. It may wrap around.
      set(kBiases, operands_.bias[output] - operands_.input.zero_point * weight_sums_[lane]);
      const double multiplier = std::min(operands_.multipliers[output], kSaturatingMultiplier);
      const int factor = static_cast<int>(multiplier) + 1;
      set(kMultipliers, i8_kernels().pack_multiplier(multiplier / factor));
      set(kSteepLimits, INT32_MAX / factor);
      set(kSteepFactors, factor);
      is_steep |= factor > 1;
    }
    const size_t head_bytes = head.size() * sizeof(int32_t);
    const auto bytes = static_cast<int64_t>(head_bytes + steps_.size());
    PackedBlock packed = {std::move(pieces_), Buffer<char>(bytes), bytes, is_steep};
    std::memcpy(packed.weights.get(), head.data(), head_bytes);
    std::copy(steps_.begin(), steps_.end(), packed.weights.get() + head_bytes);
    return packed;
  }

 private:
  static bool is_zeros(std::span<const int16_t> weights) {
    return std::all_of(weights.begin(), weights.end(), [](int16_t weight) { return weight == 0; });
  }

  // [slot][lane][input]
  std::vector<int16_t> weights_by_slot(int64_t kernel_row) {
    const int inputs = blocking_.inputs_per_step();
    const int64_t row_size = spec_.x.kernel * spec_.tap_depth();
    std::vector<int16_t> placed(block_.slots.size() * step_size_);
    std::vector<Span> spans;
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const int64_t output = (block_.channel + lane) % spec_.channels;
      blocking_.find_spans(spec_, block_.channel + lane, spans);
      for (const Span& span : spans) {
        const int64_t within = kernel_row * row_size + span.weight;
        const int16_t* weights =
            &operands_.weights[operands_.has_outputs_last ? within * spec_.channels + output
                                                          : output * spec_.y.kernel * row_size + within];
        const Slot first = blocking_.slot_of(span.first, lane);
        const auto slot = std::lower_bound(block_.slots.begin(), block_.slots.end(), first);
        int64_t place = (slot - block_.slots.begin()) * step_size_ + lane * inputs;
        int64_t input = (span.first.offset - first.offset) % inputs;
        for (int64_t i = 0; i < span.count; ++i) {
          placed[place + input] = weights[i];
          if (++input < inputs) continue;
          input = 0;
          place += step_size_;
        }
        weight_sums_[lane] = std::accumulate(weights, weights + span.count, weight_sums_[lane]);
      }
    }
    return placed;
  }

  void add_to_pieces(int32_t line, int64_t offset) {
    const auto continues = [&](const Piece& last) {
      return last.line == line && last.offset + last.steps * blocking_.spacing == offset;
    };
    if (pieces_.empty() || !continues(pieces_.back()))
      pieces_.push_back({.line = line, .steps = 0, .offset = offset});
    ++pieces_.back().steps;
  }

  // Packs as much of each weight as the kernel takes, and leaves the rest.
  void take_step(std::span<int16_t> weights) {
    const I8ConvForm& form = form_of(blocking_.reading);
    const auto largest = static_cast<int16_t>(form.largest_weight);
    int16_t taken[kMostBlockLanes * kSharedInputs];
    for (size_t i = 0; i < weights.size(); ++i) {
      taken[i] = std::clamp<int16_t>(weights[i], -largest, largest);
      weights[i] -= taken[i];
    }
    for (int vector = 0; vector < block_.vectors; ++vector) {
      steps_.resize(steps_.size() + form.step_bytes);
      form.pack_step(taken + vector * step_size_ / block_.vectors, &steps_[steps_.size() - form.step_bytes]);
    }
  }

  const ConvSpec& spec_;
  const QuantizedOperands& operands_;
  const Blocking& blocking_;
  const Block& block_;
  int64_t lanes_, step_size_;
  std::vector<int64_t> weight_sums_;  // By lane.
  std::vector<Piece> pieces_;
  std::vector<char> steps_;
};

}  // namespace

PackedBlock pack_block(const ConvSpec& spec, const QuantizedOperands& operands, const Blocking& blocking,
                       const Block& block, const std::vector<int64_t>& kernel_rows) {
  Packer packer(spec, operands, blocking, block);
  for (size_t i = 0; i < kernel_rows.size(); ++i)
    packer.add_kernel_row(kernel_rows[i], i * spec.sources.size());
  return packer.finish();
}

}  // namespace tflite_ops
