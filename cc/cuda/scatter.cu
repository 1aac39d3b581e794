// Atomics would leave the order of writes to a cell to chance. So values are sorted by their cell, and one
// thread writes each cell. Batches follow the values' order, and bound the memory that the sort needs.
#include <cub/device/device_radix_sort.cuh>

#include "cuda/grid.h"
#include "cuda/launch.h"
#include "cuda/pack.h"
#include "cuda/unpool.h"

namespace tflite_ops::cuda {
namespace {

// A key holds an output element above the place in its batch of the value that goes there.
using Key = unsigned long long;
constexpr int kBatchBits = 22;
constexpr int64_t kBatch = int64_t{1} << kBatchBits;
static_assert(kMaxElements <= INT64_MAX / kBatch);

struct Targets {
  __device__ int64_t of(int64_t element) const {
    const Place place = grid.locate(element);
    return unpool_target(g, place.site, place.channel, load_indices<1>(indices, type, element)[0]);
  }

  Geometry g;
  Grid grid;
  const void* indices;
  Type type;
};

struct FindBadIndex {
  __device__ void operator()(int64_t element) const {
    if (targets.of(element) < 0) atomicMin(first_bad, static_cast<Key>(element));
  }

  Targets targets;
  Key* first_bad;
};

struct MakeKeys {
  __device__ void operator()(int64_t i) const { keys[i] = targets.of(first + i) << kBatchBits | i; }

  Targets targets;
  int64_t first;
  Key* keys;
};

// Of the sorted keys that name one cell, the first one's thread makes the sum and the last one's writes the
// last.
template <class T>
struct WriteCells {
  __device__ void operator()(int64_t i) const {
    const Key cell = keys[i] >> kBatchBits;
    const auto names_cell = [&](int64_t j) { return j >= 0 && j < count && keys[j] >> kBatchBits == cell; };
    if (sums && !names_cell(i - 1)) {
      T sum = output[cell];
      for (int64_t j = i; names_cell(j); ++j) sum = add_values(sum, values[keys[j] % kBatch]);
      output[cell] = sum;
    } else if (!sums && !names_cell(i + 1)) {
      output[cell] = values[keys[i] % kBatch];
    }
  }

  const Key* keys;
  int64_t count;
  const T* values;
  T* output;
  bool sums;
};

void check_indices(const Targets& targets, Stream stream) {
  const DeviceMemory<Key> first_bad = allocate<Key>(1);
  check(cudaMemsetAsync(first_bad.get(), 0xff, sizeof(Key), stream));
  launch(FindBadIndex{targets, first_bad.get()}, targets.grid.count(), stream);
  const auto element = static_cast<int64_t>(download(first_bad.get(), stream));
  if (element < 0) return;
  with_index_type(targets.type, [&](auto zero) {
    const auto index = download(static_cast<const decltype(zero)*>(targets.indices) + element, stream);
    fail_on_index(targets.g, static_cast<double>(index), element);
  });
}

}  // namespace

void scatter(const WindowPlan& plan, bool sums, const UnpoolData& data, Stream stream) {
  const Geometry& g = plan.geometry;
  const Targets targets = {g, Grid(g, g.z.pooled, g.y.pooled, g.x.pooled, g.channels), data.indices,
                           plan.indices.type};
  check_indices(targets, stream);
  check(cudaMemsetAsync(data.output, 0, count_bytes(plan.full), stream));

  const int64_t total = targets.grid.count();
  const int64_t largest = lesser(total, kBatch);
  const DeviceMemory<Key> keys = allocate<Key>(largest);
  const DeviceMemory<Key> sorted = allocate<Key>(largest);
  // The sort is stable, and the keys start in the values' order, so their low bits need no pass.
  const int end_bit = kBatchBits + 64 - __builtin_clzll(count_elements(plan.full.shape));
  // Without room, this only says how much it needs.
  const auto sort = [&](int64_t count, void* room = nullptr, size_t bytes = 0) {
    check(cub::DeviceRadixSort::SortKeys(room, bytes, keys.get(), sorted.get(), static_cast<int>(count),
                                         kBatchBits, end_bit, stream));
    return bytes;
  };
  const size_t bytes = greater(sort(largest), sort((total - 1) % kBatch + 1));
  const DeviceMemory<char> room = allocate<char>(bytes);

  for (int64_t first = 0; first < total; first += kBatch) {
    const int64_t count = lesser(total - first, kBatch);
    launch(MakeKeys{targets, first, keys.get()}, count, stream);
    sort(count, room.get(), bytes);
    with_value_type(plan.full.type, [&](auto zero) {
      using T = decltype(zero);
      const T* values = static_cast<const T*>(data.values) + first;
      launch(WriteCells<T>{sorted.get(), count, values, static_cast<T*>(data.output), sums}, count, stream);
    });
  }
  check(cudaStreamSynchronize(stream));
}

}  // namespace tflite_ops::cuda
