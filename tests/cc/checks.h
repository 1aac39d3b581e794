// Runs models and compares their results with the naive loops'.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "models/choices.h"
#include "runtime/heap.h"
#include "runtime/runtime.h"

namespace tflite_ops::test {

inline testing::AssertionResult has_right_results(const Runtime& runtime) {
  const std::string mismatch = runtime.mismatch();
  return mismatch.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << mismatch;
}

inline testing::AssertionResult runs_right(Runtime& runtime) {
  return runtime.run() ? has_right_results(runtime) : testing::AssertionFailure() << runtime.error();
}

inline testing::AssertionResult runs_right_without_allocating(Runtime& runtime) {
  if (!runtime.prepare()) return testing::AssertionFailure() << runtime.error();
  // The second run finds the memory as the first has left it.
  for (int run = 0; run < 2; ++run) {
    const int64_t allocations = heap::allocations;
    if (!runtime.invoke()) return testing::AssertionFailure() << runtime.error();
    if (heap::allocations != allocations) return testing::AssertionFailure() << "a run allocated memory";
    if (auto result = has_right_results(runtime); !result) return result;
  }
  return testing::AssertionSuccess();
}

// Models from the seeds 0 to `count` - 1.
struct Sweep {
  std::function<Model(Choices&, int size)> make;
  int count = 1;
  int size = 0;
  int threads = 1;
  std::vector<Way> ways = {Way::kFusingDelegate};
};

// Stops at the first model that fails. Returns the kernels that ran, as `Runtime::kernels` lists them.
inline std::string expect_right_results(const Sweep& sweep) {
  std::string kernels;
  for (int seed = 0; seed < sweep.count && !testing::Test::HasFailure(); ++seed) {
    Choices choices(seed);
    const Model model = sweep.make(choices, sweep.size);
    for (Way way : sweep.ways) {
      Runtime runtime(model, way, sweep.threads);
      EXPECT_TRUE(runs_right_without_allocating(runtime)) << "with seed " << seed << "\n" << describe(model);
      kernels += runtime.kernels();
    }
  }
  return kernels;
}

}  // namespace tflite_ops::test
