#include "models/options.h"

namespace tflite_ops::test {

std::string fields(const Ints& values) {
  const auto* first = reinterpret_cast<const char*>(values.data());
  return {first, first + values.size() * sizeof(int)};
}

FlexWriter& FlexWriter::add(const char* key, int value) { return add_entry(key, value, kInt); }

FlexWriter& FlexWriter::add(const char* key, const std::string& value) {
  return add_entry(key, add_sized(value.size(), value + '\0'), kString);
}

FlexWriter& FlexWriter::add(const char* key, const Ints& value) {
  return add_entry(key, add_sized(value.size(), fields(value)), kIntVector);
}

FlexWriter& FlexWriter::add_entry(const char* key, int value, Kind kind) {
  entries_.push_back({.key = here(), .value = value, .kind = kind});
  bytes_.append(key).push_back('\0');
  return *this;
}

int FlexWriter::add_sized(size_t size, const std::string& contents) {
  bytes_ += fields({static_cast<int>(size)});
  const int start = here();
  bytes_ += contents;
  return start;
}

std::string FlexWriter::finish() {
  constexpr int kSlotBytes = 4;
  // A type's byte holds its kind, and below it two bits for the logarithm of its width.
  const auto type_byte = [](Kind kind) { return static_cast<char>(kind << 2 | 2); };

  const int keys = add_sized(entries_.size(), "");
  for (const Entry& entry : entries_) bytes_ += fields({here() - entry.key});
  bytes_ += fields({here() - keys, kSlotBytes});

  const int slots = add_sized(entries_.size(), "");
  for (const Entry& entry : entries_) {
    bytes_ += fields({entry.kind == kInt ? entry.value : here() - entry.value});
  }
  for (const Entry& entry : entries_) bytes_ += type_byte(entry.kind);

  const std::string root = fields({here() - slots}) + type_byte(kMap) + char{kSlotBytes};
  return bytes_ + root;
}

}  // namespace tflite_ops::test
