// Errors travel as exceptions inside the library and stop at its C boundary.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tflite_ops {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// An element type that an op does not take, which Python reports as a TypeError.
struct TypeError : Error {
  using Error::Error;
};

std::string text(double value);
std::string text(const std::vector<int64_t>& values);
inline std::string text(std::string_view value) { return std::string(value); }
template <class T, class = std::enable_if_t<std::is_integral_v<T>>>
std::string text(T value) {
  return std::to_string(value);
}

// Quotes text from a model file so that it cannot act on a terminal.
std::string quote(std::string_view untrusted);

template <class Kind = Error, class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts&... parts) {
  std::string message;
  ((message += text(parts)), ...);
  throw Kind(message);
}

// Runs `action`, and puts `name` in front of any error that it raises.
template <class Action>
auto naming(const char* name, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(name, ": ", error.what());
  }
}

}  // namespace tflite_ops
