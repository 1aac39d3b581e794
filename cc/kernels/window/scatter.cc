// Unpooling by flat indices. Vectors check the indices and find their cells, and then the values are written
// one by one, which is quicker than the processors' own scatters.
#include "kernels/window/build.h"
#include "kernels/window/codes.h"

namespace tflite_ops::TFLITE_OPS_ISA {
namespace {

using Words = Vec<uint32_t>;
constexpr int kLanes = kLanesOf<Words>;

// The fill advances by this much at a time, in one unrolled piece of code.
constexpr int kFillBytes = 256;

TFLITE_OPS_PORTABLE bool any_lane(Vec<int32_t> mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(bit_cast<__m512i>(mask));
#elif TFLITE_OPS_VECTOR_BYTES == 32
  return _mm256_movemask_ps(bit_cast<__m256>(mask));
#else
  return any(mask);
#endif
}

// Fills the output at a steady pace, and tells how far a stretch's cells are ready.
template <class T>
class Filler {
 public:
  explicit Filler(const FlatRun& run)
      : next_(static_cast<T*>(run.data.full) + run.filled),
        end_(static_cast<T*>(run.data.full) + run.cells),
        fills_(splat<Vec<T>>(static_cast<T>(run.fill))),
        ready_(splat<Words>(run.filled - run.first_cell)),
        owed_(run.fill_goal - (int64_t{run.filled} << kPaceBits)) {}

  [[gnu::always_inline]] void advance(int64_t distance) {
    for (owed_ += distance; owed_ > 0; owed_ -= int64_t{kPiece} << kPaceBits) {
      if (__builtin_expect(end_ - next_ < kPiece, 0)) return finish();
      TFLITE_OPS_UNROLL
      for (int i = 0; i < kPiece; i += kLanesOf<Vec<T>>) store(next_ + i, fills_);
      next_ = pinned(next_ + kPiece);
      ready_ += kPiece;
    }
  }

  Words ready() const { return ready_; }

  void save(FlatRun& run) const {
    run.filled = static_cast<uint32_t>(next_ - static_cast<T*>(run.data.full));
    run.fill_goal = (int64_t{run.filled} << kPaceBits) + owed_;
  }

 private:
  static constexpr int kPiece = kFillBytes / sizeof(T);

  [[gnu::always_inline]] void finish() {
    ready_ += static_cast<uint32_t>(end_ - next_);
    for (; next_ < end_; next_ = pinned(next_ + 1)) *next_ = fills_[0];
  }

  T* next_;
  T* const end_;
  const Vec<T> fills_;
  Words ready_;
  int64_t owed_;
};

// The cells of one step's values. Loads and stores limit the scatter, so these stay in registers.
struct Targets {
  Words parts[kFlatStep / kLanes];

  // Sets some lane of the result if an index is bad, or its cell is not `ready`.
  template <class I>
  [[gnu::always_inline]] Vec<int32_t> find(const FlatRun& run, const I* indices, const uint32_t* starts,
                                           Words ready) {
    Words last_index{};
    Words last_target{};
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kFlatStep / kLanes; ++i) {
      const Words index = bit_cast<Words>(held(load_codes<Vec<int32_t>>(indices + i * kLanes)));
      parts[i] = index * run.scale + load<Words>(starts + i * kLanes);
      last_index = i == 0 ? index : maximum(index, last_index);
      last_target = i == 0 ? parts[i] : maximum(parts[i], last_target);
    }
    return (last_index >= run.index_count) |
           (bit_cast<Vec<int32_t>>(last_target) >= bit_cast<Vec<int32_t>>(ready));
  }

  // Shifts are cheaper than moves, so each move takes two targets or two values.
  template <bool Sums, class T>
  [[gnu::always_inline]] void write(const T* values, T* output) const {
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kFlatStep; i += 2) {
      uint64_t both = bit_cast<Vec<uint64_t>>(parts[i / kLanes])[i % kLanes / 2];
      T& first = output[static_cast<uint32_t>(both)];
      T& second = output[both >> 32];
      if constexpr (Sums) {
        first += values[i];
        second += values[i + 1];
      } else if constexpr (sizeof(T) == 4) {
        __builtin_memcpy(&both, values + i, sizeof both);
        first = static_cast<T>(both);
        second = static_cast<T>(both >> 32);
      } else {
        first = values[i];
        second = values[i + 1];
      }
    }
  }
};

template <class T, class I, bool Sums>
int64_t scatter(FlatRun& shared, Range elements) {
  if (elements.size() < kFlatStep) return elements.begin;
  const FlatRun run = shared;  // A copy, which the stores cannot alias.
  const T* values = static_cast<const T*>(run.data.pooled);
  const I* indices = static_cast<const I*>(run.data.indices);
  T* output = static_cast<T*>(run.data.full) + run.first_cell;
  Filler<T> filler(run);
  const auto starts_at = [&](int64_t element) {
    return run.starts + (static_cast<uint32_t>(element) - run.first_value) % run.cycle;
  };
  const int64_t last = elements.end - kFlatStep;
  int64_t next = elements.begin;
  const uint32_t* starts = starts_at(next);
  const uint32_t* const cycle_end = run.starts + run.cycle;
  // Each step's cells are found a step early, or the writes would wait for them.
  Targets coming;
  Vec<int32_t> refused = coming.find(run, indices + next, starts, filler.ready());
  for (; next <= last && !any_lane(refused); next += kFlatStep) {
    const Targets targets = coming;
    starts += kFlatStep;
    if (__builtin_expect(starts >= cycle_end, 0)) starts = pinned(starts - run.cycle);
    refused = coming.find(run, indices + lesser(next + kFlatStep, last), starts, filler.ready());
    filler.advance(kFlatStep * run.fill_pace);
    targets.write<Sums>(values + next, output);
  }
  // What is left over ends a step that overlaps the one before it.
  if (next > last && next < elements.end &&
      !any_lane(coming.find(run, indices + last, starts_at(last), filler.ready()))) {
    filler.advance((elements.end - next) * run.fill_pace);
    uint32_t targets[kFlatStep];
    TFLITE_OPS_UNROLL
    for (int i = 0; i < kFlatStep; i += kLanes) store(targets + i, coming.parts[i / kLanes]);
    for (; next < elements.end; ++next) {
      T& cell = output[targets[next - last]];
      cell = Sums ? cell + values[next] : values[next];
    }
  }
  filler.save(shared);
  return next;
}

}  // namespace

FlatKernel* scatter_flat(Type values, Type indices, bool sums) {
  return with_index_type(indices, [=](auto index) -> FlatKernel* {
    using I = decltype(index);
    // Other sums, and float indices beside narrow or wide values, are too rare to add to the library's size.
    return with_storage_type(values, [=](auto value) -> FlatKernel* {
      if constexpr (std::is_same_v<I, uint8_t> || (std::is_same_v<I, float> && sizeof(value) != 4)) {
        return nullptr;
      } else {
        if (sums) return values == Type::kFloat32 ? scatter<float, I, true> : nullptr;
        return scatter<decltype(value), I, false>;
      }
    });
  });
}

}  // namespace tflite_ops::TFLITE_OPS_ISA
