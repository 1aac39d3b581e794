// Writes ops' options as a file holds them.
#pragma once

#include <string>
#include <vector>

#include "models/model.h"

namespace tflite_ops::test {

// Options that are raw int32 fields.
std::string fields(const Ints& values);

// Writes a flexbuffer map, with every slot four bytes wide.
class FlexWriter {
 public:
  FlexWriter& add(const char* key, int value);
  FlexWriter& add(const char* key, const std::string& value);
  FlexWriter& add(const char* key, const Ints& value);
  std::string finish();

 private:
  enum Kind { kInt = 1, kString = 5, kMap = 9, kIntVector = 11 };
  struct Entry {
    int key;    // Where its text starts.
    int value;  // An integer, or where anything else starts.
    Kind kind;
  };

  int here() const { return static_cast<int>(bytes_.size()); }
  FlexWriter& add_entry(const char* key, int value, Kind kind);
  int add_sized(size_t size, const std::string& contents);

  std::string bytes_;
  std::vector<Entry> entries_;
};

}  // namespace tflite_ops::test
