// The two ends of a frame, through the C interface.
#include <gmock/gmock.h>

#include <vector>

#include "each_isa.h"
#include "frames/random_frames.h"
#include "runtime/heap.h"

namespace tflite_ops::test {
namespace {

using FrameKernels = EachIsa;

void expect_right_ends(int threads, int count, int largest_side, int faults = 0) {
  const Scaler scaler = make_scaler(threads);
  for (int seed = 0; seed < count; ++seed) {
    Choices choices(seed);
    ASSERT_EQ(try_input(scaler.get(), choices, largest_side, faults), "") << "seed " << seed;
    ASSERT_EQ(try_output(scaler.get(), choices, largest_side, faults), "") << "seed " << seed;
  }
}

TEST_F(FrameKernels, BothEnds) { expect_right_ends(1, 300, 150); }

TEST_F(FrameKernels, DamagedArguments) { expect_right_ends(1, 300, 70, 1); }

TEST(FrameThreads, BothEnds) { expect_right_ends(3, 60, 300); }

// A camera's frame through a model with a fourth channel and two classes.
struct Stream {
  static constexpr int kHeight = 360;
  static constexpr int kWidth = 640;
  static constexpr int kSide = 128;

  TfliteOpsStatus step(TfliteOpsScaler* scaler) {
    const TfliteOpsFrame frame = {pixels.data(), nullptr, kHeight, kWidth, 3, 3 * kWidth, 3, 1, 0};
    const TfliteOpsFrame guide = {alpha.data(), nullptr, kHeight, kWidth, 1, kWidth, 1, 1, 0};
    TfliteOpsTensor tensor = {};
    tensor.data = values.data();
    tensor.type = "float32";
    tensor.height = kSide;
    tensor.width = kSide;
    tensor.channels = 4;
    const TfliteOpsStatus status = tflite_ops_write_input(scaler, &frame, &guide, nullptr, &tensor);
    if (status != TFLITE_OPS_OK) return status;
    tensor.channels = 2;
    const TfliteOpsReading reading = {"logits", 0, 0};
    const TfliteOpsMask mask = {kHeight, kWidth, labels.data(), alpha.data()};
    return tflite_ops_read_output(scaler, &tensor, &reading, &mask);
  }

  std::vector<uint8_t> pixels = std::vector<uint8_t>(kHeight * kWidth * 3);
  std::vector<uint8_t> labels = std::vector<uint8_t>(kHeight * kWidth);
  std::vector<uint8_t> alpha = labels;
  std::vector<float> values = std::vector<float>(kSide * kSide * 4);
};

TEST(Frames, ASteadyStreamAllocatesNothing) {
  Stream stream;
  const Scaler scaler = make_scaler(2);
  ASSERT_EQ(stream.step(scaler.get()), TFLITE_OPS_OK);
  const int64_t before = heap::allocations;
  for (int frame = 0; frame < 3; ++frame) ASSERT_EQ(stream.step(scaler.get()), TFLITE_OPS_OK);
  EXPECT_EQ(heap::allocations, before);
}

TEST(Frames, TheScalerOutlivesEachFailedAllocation) {
  Stream stream;
  int failures = 0;
  for (bool has_failed = true; has_failed; failures += has_failed) {
    const Scaler scaler = make_scaler(1);
    heap::fail_at = heap::allocations + failures + 1;
    has_failed = stream.step(scaler.get()) != TFLITE_OPS_OK;
    heap::fail_at = -1;
    if (has_failed) {
      ASSERT_THAT(tflite_ops_last_error(), testing::HasSubstr("out of memory"));
    }
    ASSERT_EQ(stream.step(scaler.get()), TFLITE_OPS_OK);
  }
  EXPECT_GT(failures, 0);
}

TEST(Frames, ANullArgumentIsNamed) {
  EXPECT_EQ(tflite_ops_write_input(make_scaler(1).get(), nullptr, nullptr, nullptr, nullptr),
            TFLITE_OPS_BAD_VALUE);
  EXPECT_STREQ(tflite_ops_last_error(), "write_input: frame is null");
}

}  // namespace
}  // namespace tflite_ops::test
