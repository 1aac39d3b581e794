#include "ops/frame/filter.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace tflite_ops {
namespace {

// A weight that only rounding kept from being zero.
constexpr double kNegligibleWeight = 1e-9;

FilterTaps add_bilinear_taps(double centre, double radius, int64_t size, std::vector<float>& weights) {
  const auto weight = [&](int64_t cell) {
    return 1 - std::abs(static_cast<double>(cell) + 0.5 - centre) / radius;
  };
  int64_t first = std::max<int64_t>(0, static_cast<int64_t>(centre - radius));
  int64_t last = std::min<int64_t>(size - 1, static_cast<int64_t>(centre + radius));
  while (weight(first) < kNegligibleWeight) ++first;
  while (weight(last) < kNegligibleWeight) --last;

  double total = 0;
  for (int64_t cell = first; cell <= last; ++cell) total += weight(cell);
  const auto start = static_cast<int32_t>(weights.size());
  for (int64_t cell = first; cell <= last; ++cell)
    weights.push_back(static_cast<float>(weight(cell) / total));
  return {static_cast<int32_t>(first), static_cast<int32_t>(last - first + 1), start};
}

}  // namespace

bool FilterSpec::operator==(const FilterSpec& other) const {
  const auto fields = [](const FilterSpec& spec) {
    return std::tie(spec.source_size, spec.source_extent, spec.scaled_size, spec.padded_size,
                    spec.is_nearest);
  };
  return fields(*this) == fields(other);
}

void Filter::plan(const FilterSpec& spec) {
  if (spec == spec_) return;
  spec_ = {};  // Until the plan is whole, in case memory runs out.
  taps_.clear();
  weights_.assign(1, 1);
  const double ratio = spec.source_extent / static_cast<double>(spec.scaled_size);
  for (int64_t cell = 0; cell < spec.scaled_size; ++cell) {
    const double centre = (static_cast<double>(cell) + 0.5) * ratio;
    const FilterTaps nearest = {static_cast<int32_t>(centre), 1, 0};
    taps_.push_back(spec.is_nearest
                        ? nearest
                        : add_bilinear_taps(centre, std::max(ratio, 1.0), spec.source_size, weights_));
  }
  taps_.resize(spec.padded_size, FilterTaps(taps_.back()));
  spec_ = spec;
}

FilterRun Filter::run(Range cells) const {
  return {taps_.data() + cells.begin, weights_.data(), cells.end - cells.begin};
}

Range Filter::reach(Range cells) const {
  const FilterTaps& last = taps_[cells.end - 1];
  return {taps_[cells.begin].first, last.first + last.count};
}

}  // namespace tflite_ops
