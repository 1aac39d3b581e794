// Reads a flat flexbuffer map of integers, strings and integer lists. Every access is checked against the
// buffer.
#pragma once

#include <map>
#include <optional>
#include <string_view>

#include "base/tensor.h"

namespace tflite_ops {

class FlexMap {
 public:
  explicit FlexMap(std::string_view bytes);

  // Each removes its key from the map, and fails if the value is of another kind. A bool is an integer.
  std::optional<int64_t> take_integer(const char* key);
  std::optional<std::string_view> take_string(const char* key);
  Shape take_list(const char* key);  // Empty if absent.

  // Fails if any key has not been taken.
  void expect_no_more() const;

 private:
  struct Value {
    size_t at;        // Its slot.
    size_t width;     // The slot's.
    int packed_type;  // The type, and the width of what the slot points to.
    int type() const { return packed_type >> 2; }
    size_t target_width() const { return size_t{1} << (packed_type & 3); }
  };

  uint64_t read(size_t at, size_t width) const;
  size_t back(size_t at, uint64_t distance) const;
  size_t follow(size_t at, size_t width) const { return back(at, read(at, width)); }
  size_t length_before(size_t at, size_t width, size_t most) const;
  int64_t integer(const Value& value, const char* key) const;
  std::optional<Value> take(const char* key);

  std::string_view bytes_;
  std::map<std::string_view, Value> values_;
};

}  // namespace tflite_ops
