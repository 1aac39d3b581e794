#include "ops/quantized/epilogue.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "kernels/table.h"

namespace tflite_ops {
namespace {

constexpr int kFactorBits = 15;

int16_t fixed_point(double value, int bits) {
  return static_cast<int16_t>(std::clamp<double>(std::round(std::ldexp(value, bits)), -INT16_MAX, INT16_MAX));
}

double largest_magnitude(const std::vector<double>& values) {
  double largest = 0;
  for (double value : values) largest = std::max(largest, std::abs(value));
  return largest;
}

// The bits that a factor needs before its point.
int whole_bits(double factor) { return factor < 1 ? 0 : std::ilogb(factor) + 1; }

std::vector<double> times(const std::vector<float>& values, double factor) {
  std::vector<double> products(values.begin(), values.end());
  for (double& product : products) product *= factor;
  return products;
}

CountRange range_of_levels(Quantization quantization) {
  const int lowest = lowest_level(i8_kernels().levels) - quantization.zero_point;
  return {static_cast<int16_t>(lowest), static_cast<int16_t>(lowest + UINT8_MAX)};
}

// One clamp that does what these two do in turn.
CountRange clamped(CountRange first, CountRange second) {
  return {std::clamp(first.min, second.min, second.max), std::clamp(first.max, second.min, second.max)};
}

CountRange range_after(std::span<const Pointwise> layer, Quantization to) {
  CountRange range = range_of_levels(to);
  for (const Pointwise& op : layer) {
    if (op.kind != PointwiseKind::kClamp) continue;
    range =
        clamped(range, {fixed_point(op.bounds.min / to.scale, 0), fixed_point(op.bounds.max / to.scale, 0)});
  }
  return range;
}

}  // namespace

PackedCountEpilogue::PackedCountEpilogue(const ConvSpec& spec, const QuantizedOperands& operands,
                                         int64_t channels)
    : channels_(channels), output_(operands.roundings.front().to) {
  size_t begin = 0;
  for (const auto& [end, to] : operands.roundings) {
    // A layer is at most one op that is not a clamp, and then clamps.
    const auto layer = std::span(spec.epilogue).subspan(begin, end - begin);
    const PointwiseKind kind = layer.empty() ? PointwiseKind::kClamp : layer.front().kind;
    const double ratio = double{output_.scale} / to.scale;
    if (kind == PointwiseKind::kAddResidual) {
      add_residual(ratio, double{operands.residual.scale} / to.scale, operands.residual.zero_point);
    } else if (kind == PointwiseKind::kShift) {
      add_shift(ratio, times(layer.front().factors, 1.0 / to.scale));
    } else if (kind != PointwiseKind::kClamp) {
      const std::vector<double> factors = times(layer.front().factors, ratio);
      add_scale(kind == PointwiseKind::kPrelu ? std::vector{ratio} : factors, factors);
    } else if (ratio != 1) {
      add_scale({ratio}, {ratio});
    }
    range_ = clamped(range_, range_after(layer, to));
    output_ = to;
    begin = end;
  }
}

CountEpilogue PackedCountEpilogue::view() const {
  return {.ops = ops_.data(),
          .ops_end = ops_.data() + ops_.size(),
          .output = range_,
          .clamps = range_.max - range_.min < UINT8_MAX,
          .zero_point = static_cast<int16_t>(output_.zero_point)};
}

CountOp& PackedCountEpilogue::add(CountOp::Kind kind, int shift) {
  return ops_.emplace_back(CountOp{.kind = kind, .input = std::exchange(range_, kAnyCount), .shift = shift});
}

void PackedCountEpilogue::add_scale(const std::vector<double>& factors,
                                    const std::vector<double>& below_zero) {
  const int whole = whole_bits(std::max(largest_magnitude(factors), largest_magnitude(below_zero)));
  CountOp& op = add(CountOp::Kind::kScale, whole);
  op.factors = spread(factors, kFactorBits - whole);
  op.factors_below_zero = spread(below_zero, kFactorBits - whole);
}

void PackedCountEpilogue::add_shift(double factor, const std::vector<double>& terms) {
  const int whole = whole_bits(std::max(factor, largest_magnitude(terms) / UINT8_MAX));
  CountOp& op = add(CountOp::Kind::kShift, CountOp::kMostShift - whole);
  op.factor = fixed_point(factor, kFactorBits - whole);
  op.terms = spread(terms, op.shift);
}

void PackedCountEpilogue::add_residual(double factor, double residual_factor, int32_t zero_point) {
  const int whole = whole_bits(std::max(factor, residual_factor));
  CountOp& op = add(CountOp::Kind::kAddResidual, CountOp::kMostShift - whole);
  op.factor = fixed_point(factor, kFactorBits - whole);
  op.residual_factor = fixed_point(residual_factor, kFactorBits - whole);
  op.residual_zero_point = static_cast<int16_t>(zero_point);
}

const int16_t* PackedCountEpilogue::spread(const std::vector<double>& values, int bits) {
  int16_t* repeated = constants_.emplace_back(channels_).get();
  for (int64_t i = 0; i < channels_; ++i) repeated[i] = fixed_point(values[i % values.size()], bits);
  return repeated;
}

}  // namespace tflite_ops
