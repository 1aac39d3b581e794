#include "ops/frame/filter.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace tflite_ops {
namespace {

// A weight that only rounding kept from being zero.
constexpr double kNegligibleWeight = 1e-9;

}  // namespace

bool FilterSpec::operator==(const FilterSpec& other) const {
  const auto fields = [](const FilterSpec& spec) {
    return std::tie(spec.source_size, spec.source_extent, spec.scaled_size, spec.padded_size,
                    spec.is_nearest);
  };
  return fields(*this) == fields(other);
}

void Filter::add_weight(double weight) {
  weights_.push_back(static_cast<float>(weight));
  whole_weights_.push_back(static_cast<uint32_t>(weight * (1 << kWeightBits) + 0.5));
}

FilterTaps Filter::add_bilinear_taps(double centre, double radius, int64_t size) {
  const auto weight = [&](int64_t cell) {
    return 1 - std::abs(static_cast<double>(cell) + 0.5 - centre) / radius;
  };
  int64_t first = std::max<int64_t>(0, static_cast<int64_t>(centre - radius));
  int64_t last = std::min<int64_t>(size - 1, static_cast<int64_t>(centre + radius));
  while (weight(first) < kNegligibleWeight) ++first;
  while (weight(last) < kNegligibleWeight) --last;

  double total = 0;
  for (int64_t cell = first; cell <= last; ++cell) total += weight(cell);
  const auto start = static_cast<int32_t>(weights_.size());
  for (int64_t cell = first; cell <= last; ++cell) add_weight(weight(cell) / total);
  return {static_cast<int32_t>(first), static_cast<int32_t>(last - first + 1), start};
}

void Filter::plan(const FilterSpec& spec) {
  if (spec == spec_) return;
  spec_ = {};  // Until the plan is whole, in case memory runs out.
  taps_.clear();
  weights_.clear();
  whole_weights_.clear();
  most_taps_ = 1;
  add_weight(1);
  const double ratio = spec.source_extent / static_cast<double>(spec.scaled_size);
  // Pillow steps to the nearest cells by adding, and where a centre lies on a border its rounding decides.
  double stepped = ratio / 2;
  for (int64_t cell = 0; cell < spec.scaled_size; ++cell) {
    if (spec.is_nearest) {
      const int64_t nearest = std::min(static_cast<int64_t>(stepped), spec.source_size - 1);
      taps_.push_back({static_cast<int32_t>(nearest), 1, 0});
      stepped += ratio;
      continue;
    }
    const double centre = (static_cast<double>(cell) + 0.5) * ratio;
    taps_.push_back(add_bilinear_taps(centre, std::max(ratio, 1.0), spec.source_size));
    most_taps_ = std::max<int64_t>(most_taps_, taps_.back().count);
  }
  taps_.resize(spec.padded_size, FilterTaps(taps_.back()));
  spec_ = spec;
}

FilterRun Filter::run(Range cells) const {
  return {taps_.data() + cells.begin, weights_.data(), whole_weights_.data(), cells.end - cells.begin};
}

Range Filter::reach(Range cells) const {
  const FilterTaps& last = taps_[cells.end - 1];
  return {taps_[cells.begin].first, last.first + last.count};
}

}  // namespace tflite_ops
