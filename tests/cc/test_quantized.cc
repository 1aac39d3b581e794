// Random int8 and uint8 networks against the naive loops.
#include "checks.h"
#include "each_isa.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

using QuantizedKernels = EachIsa;

TEST_F(QuantizedKernels, GiveTheExactLevels) {
  const std::string ran = expect_right_results({.make = random_quantized_network, .count = 400, .size = 6});
  for (const char* kernel : {"conv", "depthwise", "transposed conv", "elementwise", "pool", "unpool", "copy",
                             "table", "quantize", "dequantize", "flip signs", "resize", "argmax"}) {
    EXPECT_NE(ran.find(std::string("+ ") + kernel + " +"), std::string::npos) << "no network ran " << kernel;
  }
}

TEST(QuantizedThreads, GiveTheExactLevels) {
  expect_right_results({.make = random_quantized_network, .count = 10, .size = 40, .threads = 3});
}

}  // namespace
}  // namespace tflite_ops::test
