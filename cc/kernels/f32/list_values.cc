// Lists the values of an unpooled row in order of x, for the sparse convolution.
#include "kernels/f32/build.h"
#include "kernels/window/element.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

constexpr int kWindowWidth = 2;

// A bit for each channel of a window's left cell, and above them for each of its right cell.
struct Cells {
  uint64_t nonzero = 0;
  int64_t placed = 0;  // How many indices named one of the cells.
};

// Where a value lies is as good as random, so no branch may ask.
template <class I>
TFLITE_OPS_PORTABLE Cells find_cells(const ListRun& run, const float* values, const I* indices,
                                     uint64_t width) {
  Cells cells;
  for (int64_t i = 0; i < run.channels; ++i) {
    const auto column = static_cast<uint64_t>(read_index(indices[i]) - run.window_row * kWindowWidth);
    const uint64_t is_here = column < width;
    const uint64_t is_nonzero = bit_cast<uint32_t>(values[i]) << 1 != 0;
    cells.nonzero |= (is_here & is_nonzero) << (column * ListRun::kMostChannels + i) % 64;
    cells.placed += is_here;
  }
  return cells;
}

template <class I>
ListCounts list_row(const ListRun& given, ListCounts counts) {
  const ListRun run = given;
  for (int64_t window = 0; window * kWindowWidth < run.width; ++window) {
    const int64_t left = window * kWindowWidth;
    const int64_t width = lesser<int64_t>(kWindowWidth, run.width - left);
    const int64_t first = window * run.pixel_stride;
    Cells cells;
    if (window < run.windows)
      cells = find_cells(run, run.values + first, static_cast<const I*>(run.indices) + first, width);
    counts.placed += cells.placed;
    for (int64_t column = 0; column < width; ++column) {
      run.starts[left + column] = counts.entries;
      auto rest = static_cast<uint32_t>(cells.nonzero >> column * ListRun::kMostChannels);
      for (; rest != 0; rest &= rest - 1) {
        const int i = __builtin_ctz(rest);
        run.entries[counts.entries++] = {run.values[first + i], static_cast<int32_t>(i * run.weight_stride)};
      }
    }
  }
  run.starts[run.width] = counts.entries;
  return counts;
}

}  // namespace

ListKernel* list_values(Type indices) {
  return with_index_type(indices, [](auto zero) { return &list_row<decltype(zero)>; });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
