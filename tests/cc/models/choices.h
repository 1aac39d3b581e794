// The decisions that shape a random model: drawn from a seed in the tests, and from the input in the fuzzers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <random>

namespace tflite_ops::test {

class Choices {
 public:
  explicit Choices(uint32_t seed) : random_(std::mt19937(seed)) {}
  Choices(const uint8_t* bytes, size_t size) : next_(bytes), end_(bytes + size) {}

  // Both bounds are included. A fuzzer's input that has run out gives `least`.
  int between(int least, int most) {
    const auto count = static_cast<uint32_t>(most - least) + 1;
    uint32_t bits = byte();
    for (uint32_t rest = (count - 1) >> 8; rest; rest >>= 8) bits = bits << 8 | byte();
    return least + static_cast<int>(bits % count);
  }

  bool one_in(int count) { return between(1, count) == count; }

  template <class List>
  auto& from(List& list) {
    return list[between(0, static_cast<int>(std::size(list)) - 1)];
  }

  template <class T>
  T of(std::initializer_list<T> list) {
    return list.begin()[between(0, static_cast<int>(list.size()) - 1)];
  }

 private:
  uint8_t byte() {
    if (random_) return static_cast<uint8_t>((*random_)());
    return next_ == end_ ? 0 : *next_++;
  }

  std::optional<std::mt19937> random_;
  const uint8_t* next_ = nullptr;
  const uint8_t* end_ = nullptr;
};

}  // namespace tflite_ops::test
