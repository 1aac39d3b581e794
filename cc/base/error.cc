#include "base/error.h"

#include <cstdio>

namespace tflite_ops {

std::string text(double value) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.8g", value);
  return digits;
}

std::string text(const std::vector<int64_t>& values) {
  std::string list;
  for (int64_t value : values) list += (list.empty() ? "" : ", ") + text(value);
  return "[" + list + "]";
}

std::string quote(std::string_view untrusted) {
  constexpr size_t kMostCharacters = 64;
  std::string safe;
  for (char c : untrusted.substr(0, kMostCharacters)) safe += c >= ' ' && c <= '~' ? c : '?';
  return '"' + safe + '"';
}

}  // namespace tflite_ops
