// What a runtime, a model or the machine may do to us.
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <future>

#include "check.h"
#include "heap.h"
#include "random_models.h"
#include "runtime.h"

namespace tflite_ops::test {
namespace {

constexpr Way kWays[] = {Way::kRegistration, Way::kDelegate, Way::kFusingDelegate};

// From about this size on, the fused model is shared between threads.
constexpr int kThreadedSide = 30;

// A down and an up block. The weights are the same at every size.
Model encoder_decoder(int batch, int side, int channels = 32) {
  Builder builder;
  Window halve({2, 2}, {2, 2}), keep({3, 3}, {1, 1});
  keep.padding = "same";
  const int first = builder.constant({channels, 3, 3, 3}, 1), slopes = builder.constant({channels}, 2);
  const int second = builder.constant({channels, 3, 3, channels}, 1),
            last = builder.constant({2, 2, 2, channels}, 1);
  const int x = builder.binary(abi::kPrelu,
                               builder.conv(builder.input({batch, side, side, 3}), first, -1, keep), slopes);
  const int unpooled =
      builder.unpool(builder.pool(x, halve, Dialect::kMediaPipe, abi::kFloat32), halve, Dialect::kMediaPipe);
  builder.transposed_conv(builder.conv(unpooled, second, -1, keep), last, -1, halve, {2 * side, 2 * side},
                          Dialect::kMediaPipe);
  return builder.build();
}

void check_runs(Runtime& runtime) {
  CHECK(runtime.run(), runtime.error());
  CHECK(runtime.mismatch().empty(), runtime.mismatch());
}

TEST(robust_to_resizing) {
  const Model models[] = {encoder_decoder(1, 8), encoder_decoder(3, 14), encoder_decoder(1, 2),
                          encoder_decoder(1, 8)};
  for (Way way : kWays) {
    Runtime runtime(models[0], way);
    for (const Model& model : models) {
      runtime.resize(model);
      check_runs(runtime);
    }
  }
}

TEST(robust_to_bad_indices) {
  Builder builder;
  const Pooled pooled = {builder.input({1, 4, 4, 16}), builder.input({1, 4, 4, 16})};
  for (double& index : builder[pooled.indices].values) index = 1;
  builder.unpool(pooled, Window({2, 2}, {2, 2}), Dialect::kMediaPipe);
  const Model good = builder.build();
  const std::pair<double, const char*> cases[] = {{-1, "is negative"},
                                                  {NAN, "is NaN"},
                                                  {4, "outside its window"},
                                                  {1e30, "outside its window"},
                                                  {1e-44, "an integer's bits"}};
  for (Way way : kWays) {
    Runtime runtime(good, way);
    for (const auto& [index, message] : cases) {
      Model bad = good;
      bad.tensors[pooled.indices].values[77] = index;
      runtime.resize(bad);
      CHECK(!runtime.run(), message);
      CHECK(has(runtime.error(), "MaxUnpooling2D") && has(runtime.error(), "element 77") &&
                has(runtime.error(), message),
            runtime.error());
      runtime.resize(good);
      check_runs(runtime);
    }
  }
}

TEST(robust_to_damaged_models) {
  int refused = 0;
  for (int seed = 0; seed < 600; ++seed) {
    Choices choices(seed);
    Model model = seed % 3 ? random_pair(choices, 6) : random_network(choices, 4);
    damage(choices, model);
    Runtime runtime(model, choices.from(kWays));
    if (runtime.run()) continue;
    CHECK(*runtime.error(), "no message with seed " + std::to_string(seed));
    ++refused;
  }
  CHECK(refused > 100, "only " + std::to_string(refused) + " were refused");
}

TEST(robust_to_each_allocation_failing) {
  const Model model = encoder_decoder(1, 2);
  for (Way way : kWays) {
    int64_t needed = 0;
    for (int64_t failing = 0; failing <= needed; ++failing) {
      const int64_t start = heap::allocations, live = heap::live;
      heap::fail_at = failing ? start + failing : 0;
      try {
        Runtime runtime(model, way, 2);
        const bool ran = runtime.run();
        heap::fail_at = 0;
        CHECK(ran ? runtime.mismatch().empty() : has(runtime.error(), "out of memory"), runtime.error());
        if (!failing) needed = heap::allocations - start;
      } catch (const std::bad_alloc&) {
        // The allocation was the test runtime's own. One that left the library would have ended the process.
      }
      // The library remembers its last workspace until it makes the next.
      CHECK(!failing || heap::live <= live + 2,
            "a leak when allocation " + std::to_string(failing) + " fails");
    }
  }
}

TEST(robust_to_another_tensor_layout) {
  const Model model = encoder_decoder(1, 2);
  for (Way way : kWays) {
    for (size_t extra = sizeof(void*); extra < sizeof(abi::Tensor); extra += sizeof(void*)) {
      Runtime runtime(model, way);
      abi::Context& context = runtime.context();
      const size_t size = sizeof(abi::Tensor) + extra;
      std::vector<char> wider(context.tensors_size * size);
      for (size_t i = 0; i < context.tensors_size; ++i)
        std::memcpy(&wider[i * size], &context.tensors[i], sizeof(abi::Tensor));
      context.tensors = reinterpret_cast<abi::Tensor*>(wider.data());
      CHECK(!runtime.prepare() && has(runtime.error(), "ABI is not the one that we know"),
            std::to_string(extra) + " more bytes gave: " + runtime.error());
    }
  }
}

TEST(robust_to_another_resolver) {
  struct Resolver {
    virtual const abi::Registration* find_builtin(int, int) const { return nullptr; }
    virtual const abi::Registration* find_custom(const char*, int) const { return nullptr; }
  } resolver;
  CHECK(tflite_ops_register(&resolver) != TFLITE_OPS_OK, "");
  CHECK(has(tflite_ops_last_error(), "does not have the ABI"), tflite_ops_last_error());
}

TEST(robust_over_10000_lives) {
  const Model model = encoder_decoder(1, 2, 4);
  int64_t live[3];
  for (int life = 0; life < 10000; ++life) {
    const int way = life % 3;
    {
      Runtime runtime(model, kWays[way]);
      check_runs(runtime);
    }
    if (life < 3) live[way] = heap::live;
    CHECK(heap::live == live[way], "memory grew in life " + std::to_string(life));
  }
}

TEST(threads_with_an_interpreter_each) {
  const Model model = encoder_decoder(1, kThreadedSide);
  std::vector<std::future<void>> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads.push_back(std::async(std::launch::async, [&model, thread] {
      for (int life = 0; life < 3; ++life) {
        Runtime runtime(model, life ? Way::kFusingDelegate : kWays[thread % 2], 2);
        for (int run = 0; run < 3; ++run) check_runs(runtime);
      }
    }));
  }
  for (auto& thread : threads) thread.get();
}

// ThreadSanitizer and qemu allow no new threads in the child of a process that has some.
TEST(fork_keeps_interpreters_usable) {
  const Model model = encoder_decoder(1, kThreadedSide);
  auto runtime = std::make_unique<Runtime>(model, Way::kFusingDelegate, 2);
  check_runs(*runtime);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    const bool right = runtime->run() && runtime->mismatch().empty();
    runtime.reset();
    _exit(!right);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0, "the child's status is " + std::to_string(status));
  check_runs(*runtime);
}

}  // namespace
}  // namespace tflite_ops::test
