// Both ends of a frame. Sound arguments must give the naive loops' results. Spoilt ones may give any result
// or a message, but nothing that a sanitizer objects to.
#include <cstdio>
#include <cstdlib>

#include "frames/random_frames.h"

using namespace tflite_ops::test;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kLargestSide = 140;
  constexpr int kCalls = 2;  // The second finds what the first left in the scaler.
  Choices choices(data, size);
  const Scaler scaler = make_scaler(1);
  const auto attempt = choices.one_in(2) ? try_input : try_output;
  for (int call = 0; call < kCalls; ++call) {
    const int faults = choices.one_in(2) ? choices.between(1, 3) : 0;
    const std::string problem = attempt(scaler.get(), choices, kLargestSide, faults);
    if (problem.empty()) continue;
    std::fprintf(stderr, "%s\n", problem.c_str());
    std::abort();
  }
  return 0;
}
