// Which source cells each scaled cell mixes along one axis, as Pillow's resize has it.
#pragma once

#include <vector>

#include "kernels/frame/frame_kernels.h"

namespace tflite_ops {

struct FilterSpec {
  int64_t source_size = 0;
  double source_extent = 0;  // The picture covers the source from 0 to here.
  int64_t scaled_size = 0;
  int64_t padded_size = 0;  // The cells from `scaled_size` up to here repeat the last.
  bool is_nearest = false;  // Otherwise it is bilinear, over a wider reach when it shrinks.

  bool operator==(const FilterSpec& other) const;
};

class Filter {
 public:
  // Costs nothing while the spec stays the same.
  void plan(const FilterSpec& spec);

  int64_t size() const { return spec_.padded_size; }
  int64_t most_taps() const { return most_taps_; }
  FilterRun run(Range cells) const;

  // The source cells that these read.
  Range reach(Range cells) const;

 private:
  void add_weight(double weight);
  FilterTaps add_bilinear_taps(double centre, double radius, int64_t size);

  FilterSpec spec_;
  std::vector<FilterTaps> taps_;
  std::vector<float> weights_;
  std::vector<uint32_t> whole_weights_;
  int64_t most_taps_ = 0;
};

}  // namespace tflite_ops
