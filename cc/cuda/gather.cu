#include "cuda/grid.h"
#include "cuda/launch.h"
#include "cuda/pack.h"
#include "cuda/unpool.h"

namespace tflite_ops::cuda {
namespace {

// Finds the windows on one axis that hold a cell.
class Holders {
 public:
  explicit Holders(const Axis& axis)
      : axis_(axis), stride_(axis.stride), most_before_((axis.kernel - 1) * axis.dilation / axis.stride) {}

  // The windows that may hold a cell. They start at or before it, and the last `rest` cells before.
  struct Near {
    int64_t last;
    uint32_t rest;
    int first_back, last_back;  // Counted back from `last`.
  };

  __device__ Near near(int64_t cell) const {
    int64_t last = cell + axis_.pad;
    const auto rest = static_cast<uint32_t>(stride_.split(last));
    const int64_t beyond = lesser(greater<int64_t>(last - axis_.pooled + 1, 0), most_before_ + 1);
    return {last, rest, static_cast<int>(lesser(last, most_before_)), static_cast<int>(beyond)};
  }

  // Calls `visit(window, tap)` in the windows' order. Distances in a window stay below twice kMaxWindow.
  template <class Visit>
  __device__ void for_each(const Near& near, Visit visit) const {
    const auto dilation = static_cast<uint32_t>(axis_.dilation);
#pragma unroll 1
    for (int back = near.first_back; back >= near.last_back; --back) {
      const uint32_t distance = near.rest + back * static_cast<uint32_t>(axis_.stride);
      const uint32_t tap = dilation > 1 ? distance / dilation : distance;
      if (tap < static_cast<uint32_t>(axis_.kernel) && tap * dilation == distance)
        visit(near.last - back, tap);
    }
  }

 private:
  Axis axis_;
  Divisor stride_;
  int64_t most_before_;
};

template <class T>
struct Sources {
  // The outputs from `element` on, which are channels of one pixel. Windows come in their memory order.
  template <int Lanes>
  __device__ Pack<T, Lanes> collect(int64_t element) const {
    const Place place = grid.locate(element);
    const Site& cell = place.site;
    const int64_t flat =
        grid.flat(g, cell.image, (cell.z * g.y.full + cell.y) * g.x.full + cell.x, place.channel);
    const Holders::Near near_z = zs.near(cell.z);
    const Holders::Near near_y = ys.near(cell.y);
    const Holders::Near near_x = xs.near(cell.x);
    Pack<T, Lanes> result{};
    zs.for_each(near_z, [&](int64_t z, uint32_t tap_z) {
      ys.for_each(near_y, [&](int64_t y, uint32_t tap_y) {
        xs.for_each(near_x, [&](int64_t x, uint32_t tap_x) {
          const auto offset = static_cast<uint32_t>((tap_z * g.y.kernel + tap_y) * g.x.kernel + tap_x);
          take(result, pooled_element(g, {cell.image, z, y, x}) + place.channel,
               g.window_index ? offset : flat);
        });
      });
    });
    return result;
  }

  template <int Lanes>
  __device__ void take(Pack<T, Lanes>& result, int64_t source, int64_t wanted) const {
    const auto values = load<Lanes>(static_cast<const T*>(data.values) + source);
    const auto indices = load_indices<Lanes>(data.indices, index_type, source);
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) {
      if (indices[lane] == wanted + lane * g.channel_step)
        result[lane] = sums ? add_values(result[lane], values[lane]) : values[lane];
    }
  }

  Geometry g;
  Grid grid;
  Holders zs, ys, xs;
  UnpoolData data;
  Type index_type;
  bool sums;
};

// A thread takes a pack of channels.
template <class T>
struct GatherChannels {
  __device__ void operator()(int64_t thread) const {
    const int64_t element = thread * kWideLanes<T>;
    store(static_cast<T*>(sources.data.output) + element, sources.template collect<kWideLanes<T>>(element));
  }

  Sources<T> sources;
};

// A thread takes an aligned pack of the output, across pixels and rows. Only the two ends get narrow stores.
template <class T>
struct GatherCells {
  static constexpr int kLanes = kWideLanes<T>;

  __device__ void operator()(int64_t thread) const {
    T* const output = static_cast<T*>(sources.data.output);
    const int64_t first = thread * kLanes - skew;
    const int64_t begin = greater<int64_t>(first, 0);
    const int64_t end = lesser(first + kLanes, elements);
    const bool whole = end - begin == kLanes;
    Pack<T, kLanes> cells{};
#pragma unroll 1
    for (int64_t element = begin; element < end; ++element) {
      // Shifting the cells in keeps the subscripts constant.
#pragma unroll
      for (int lane = 1; lane < kLanes; ++lane) cells[lane - 1] = cells[lane];
      cells[kLanes - 1] = sources.template collect<1>(element)[0];
      if (!whole) output[element] = cells[kLanes - 1];
    }
    if (whole) store(output + first, cells);
  }

  Sources<T> sources;
  int64_t elements;
  int64_t skew;  // How many elements the output starts after an aligned address.
};

template <class T>
void gather_as(const WindowPlan& plan, bool sums, const UnpoolData& data, Stream stream) {
  const Geometry& g = plan.geometry;
  const Grid grid(g, g.z.full, g.y.full, g.x.full, g.channels);
  const Sources<T> sources = {g,   grid, Holders(g.z), Holders(g.y), Holders(g.x), data, plan.indices.type,
                              sums};
  if constexpr (kHasWideKernels<T>) {
    if (g.channels % kWideLanes<T> == 0 && are_aligned(data.values, data.indices, data.output))
      return launch(GatherChannels<T>{sources}, grid.count() / kWideLanes<T>, stream);
  }
  const int64_t skew = reinterpret_cast<uintptr_t>(data.output) % kWideBytes / sizeof(T);
  launch(GatherCells<T>{sources, grid.count(), skew}, ceil_div(skew + grid.count(), kWideLanes<T>), stream);
}

}  // namespace

void gather(const WindowPlan& plan, bool sums, const UnpoolData& data, Stream stream) {
  with_value_type(plan.full.type, [&](auto zero) { gather_as<decltype(zero)>(plan, sums, data, stream); });
}

}  // namespace tflite_ops::cuda
