#include "tflite/flexbuffer.h"

#include "base/error.h"

namespace tflite_ops {
namespace {

enum FlexType {
  kInt = 1,
  kUint = 2,
  kString = 5,
  kMap = 9,
  kVector = 10,
  kIntVector = 11,
  kUintVector = 12,
  kFirstFixedVector = 16,  // Int, uint and float vectors of 2 entries, then of 3 and of 4.
  kLastFixedVector = 24,
  kBool = 26,
};

constexpr size_t kMostEntries = 64;

[[noreturn]] void fail_malformed() {
  fail("the options are cut short or damaged: they must be a flexbuffer map");
}

}  // namespace

FlexMap::FlexMap(std::string_view bytes) : bytes_(bytes) {
  const size_t root_width = read(back(bytes.size(), 1), 1), type_at = back(bytes.size(), 2);
  const Value root = {back(type_at, root_width), root_width, static_cast<int>(read(type_at, 1))};
  if (root.type() != kMap) fail_malformed();
  const size_t slots = follow(root.at, root.width), width = root.target_width();
  const size_t count = length_before(slots, width, kMostEntries);
  const size_t keys = follow(back(slots, 3 * width), width), key_width = read(back(slots, 2 * width), width);
  for (size_t i = 0; i < count; ++i) {
    const std::string_view rest = bytes.substr(follow(keys + i * key_width, key_width));
    values_[rest.substr(0, rest.find('\0'))] = {slots + i * width, width,
                                                static_cast<int>(read(slots + count * width + i, 1))};
  }
}

uint64_t FlexMap::read(size_t at, size_t width) const {
  if ((width != 1 && width != 2 && width != 4 && width != 8) || at > bytes_.size() ||
      width > bytes_.size() - at)
    fail_malformed();
  uint64_t value = 0;
  for (size_t i = 0; i < width; ++i) value |= uint64_t{static_cast<uint8_t>(bytes_[at + i])} << 8 * i;
  return value;
}

size_t FlexMap::back(size_t at, uint64_t distance) const {
  if (distance > at) fail_malformed();
  return at - static_cast<size_t>(distance);
}

size_t FlexMap::length_before(size_t at, size_t width, size_t most) const {
  const uint64_t length = read(back(at, width), width);
  if (length > most) fail_malformed();
  return static_cast<size_t>(length);
}

int64_t FlexMap::integer(const Value& value, const char* key) const {
  if (value.type() != kInt && value.type() != kUint && value.type() != kBool)
    fail("option ", quote(key), " must hold integers");
  const uint64_t bits = read(value.at, value.width), sign = uint64_t{1} << (8 * value.width - 1);
  return static_cast<int64_t>(value.type() == kInt ? (bits ^ sign) - sign : bits);
}

std::optional<FlexMap::Value> FlexMap::take(const char* key) {
  const auto entry = values_.extract(key);
  return entry ? std::optional(entry.mapped()) : std::nullopt;
}

std::optional<int64_t> FlexMap::take_integer(const char* key) {
  const std::optional<Value> value = take(key);
  return value ? std::optional(integer(*value, key)) : std::nullopt;
}

std::optional<std::string_view> FlexMap::take_string(const char* key) {
  const std::optional<Value> value = take(key);
  if (!value) return std::nullopt;
  if (value->type() != kString) fail("option ", quote(key), " must be a string");
  const size_t start = follow(value->at, value->width);
  return bytes_.substr(start, length_before(start, value->target_width(), bytes_.size() - start));
}

Shape FlexMap::take_list(const char* key) {
  const std::optional<Value> value = take(key);
  if (!value) return {};
  const int type = value->type(), fixed = type - kFirstFixedVector;
  const bool is_fixed = fixed >= 0 && type <= kLastFixedVector;
  if (!is_fixed && type != kVector && type != kIntVector && type != kUintVector)
    fail("option ", quote(key), " must be a list of integers");
  const size_t slots = follow(value->at, value->width), width = value->target_width();
  const size_t count = is_fixed ? fixed / 3 + 2 : length_before(slots, width, kMostEntries);
  Shape list;
  for (size_t i = 0; i < count; ++i) {
    const int packed_type = type == kVector ? static_cast<int>(read(slots + count * width + i, 1))
                                            : (kInt + (is_fixed ? fixed % 3 : type - kIntVector)) << 2;
    list.push_back(integer({slots + i * width, width, packed_type}, key));
  }
  return list;
}

void FlexMap::expect_no_more() const {
  if (!values_.empty()) fail("option ", quote(values_.begin()->first), " is not one that this op has");
}

}  // namespace tflite_ops
