// Models that are large enough for two threads, and processes that have several or fork.
#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <memory>

#include "checks.h"
#include "models/encoder_decoder.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

// From about this size on, the fused encoder and decoder are shared between threads.
constexpr int kThreadedSide = 30;

// An unpool and a pool that are cheap to check, but move 7 MB.
Model make_ballast() {
  Builder builder;
  const Window window({8, 8}, {8, 8});
  const Ints shape = {1, 15, 15, 64};
  const Pooled pooled = {.values = builder.input(shape, abi::kInt64),
                         .indices = builder.input(shape, abi::kUint8)};
  const int large = builder.unpool(pooled, window, Dialect::kOwn);
  builder.pool(large, window, Dialect::kOwn, abi::kUint8);
  builder[large].values.clear();
  return builder.build();
}

// A program with little work stays on one thread.
template <Model (*make)(Choices&, int)>
Model with_ballast(Choices& choices, int size) {
  static const Model ballast = make_ballast();
  Model model = make(choices, size);
  const int first = static_cast<int>(model.tensors.size());
  model.tensors.insert(model.tensors.end(), ballast.tensors.begin(), ballast.tensors.end());
  for (Operator node : ballast.nodes) {
    for (int& tensor : node.inputs) tensor += first;
    for (int& tensor : node.outputs) tensor += first;
    model.nodes.push_back(node);
  }
  return model;
}

TEST(Threads, PoolAndUnpool) {
  expect_right_results({.make = with_ballast<random_pair>, .count = 30, .size = 70, .threads = 2});
}

// An odd number of planes, so that the last block overlaps the one before it.
Model many_small_planes(Choices& choices, int planes) {
  Builder builder;
  Window window({3, 3}, {2, 2});
  window.layout = "channels_first";
  window.index = choices.of({"window", "plane", "tensor"});
  const int x = builder.input({1, planes, 7, 7});
  builder.unpool(builder.pool(x, window, Dialect::kOwn, abi::kInt32), window, Dialect::kOwn);
  return builder.build();
}

TEST(Threads, ManySmallPlanes) {
  expect_right_results({.make = with_ballast<many_small_planes>, .count = 6, .size = 3001, .threads = 2});
}

TEST(Threads, FusedNetworks) {
  expect_right_results({.make = with_ballast<random_network>, .count = 16, .size = 36, .threads = 2});
}

TEST(Threads, WithAnInterpreterEach) {
  constexpr int kThreads = 8;
  constexpr int kRuns = 3;
  const Model model = encoder_decoder(1, kThreadedSide);
  const auto live_three_lives = [&model](Way first) {
    for (Way way : {first, Way::kFusingDelegate, Way::kFusingDelegate}) {
      Runtime runtime(model, way, 2);
      for (int run = 0; run < kRuns; ++run) EXPECT_TRUE(runs_right(runtime));
    }
  };
  std::vector<std::future<void>> threads;
  for (int thread = 0; thread < kThreads; ++thread) {
    const Way first = thread % 2 ? Way::kDelegate : Way::kRegistration;
    threads.push_back(std::async(std::launch::async, live_three_lives, first));
  }
  for (auto& thread : threads) thread.get();
}

// A suite of its own: ThreadSanitizer and qemu allow no new threads in the child of a process that has some.
TEST(Fork, KeepsInterpretersUsable) {
  constexpr unsigned kSecondsUntilAHang = 60;
  const Model model = encoder_decoder(1, kThreadedSide);
  auto runtime = std::make_unique<Runtime>(model, Way::kFusingDelegate, 2);
  ASSERT_TRUE(runs_right(*runtime));
  const pid_t child = fork();
  if (child == 0) {
    alarm(kSecondsUntilAHang);
    const bool is_right = runs_right(*runtime);
    runtime.reset();
    _exit(is_right ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(runs_right(*runtime));
}

}  // namespace
}  // namespace tflite_ops::test
