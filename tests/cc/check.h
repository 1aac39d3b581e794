// A test harness that needs nothing cross-built but itself.
#pragma once

#include <stdexcept>
#include <string>

namespace tflite_ops::test {

bool add_test(const char* name, void (*run)());

[[noreturn]] inline void fail_check(const char* what, int line, const std::string& detail) {
  throw std::runtime_error("line " + std::to_string(line) + ": " + what + "\n" + detail);
}

inline bool has(const std::string& text, const std::string& part) { return text.find(part) != text.npos; }

}  // namespace tflite_ops::test

#define TEST(name)                                                  \
  void name();                                                      \
  [[maybe_unused]] const bool name##_added = add_test(#name, name); \
  void name()

// The detail is only worked out on failure.
#define CHECK(condition, detail) ((condition) ? void() : fail_check(#condition, __LINE__, detail))
