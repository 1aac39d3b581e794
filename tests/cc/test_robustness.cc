// What a runtime, a model or the machine may do to us.
#include <gmock/gmock.h>

#include <cmath>
#include <cstring>

#include "checks.h"
#include "models/encoder_decoder.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr Way kWays[] = {Way::kRegistration, Way::kDelegate, Way::kFusingDelegate};

class EachWay : public testing::TestWithParam<Way> {};

std::string name_of_way(const testing::TestParamInfo<Way>& way) {
  constexpr const char* kNames[] = {"Registration", "Delegate", "FusingDelegate"};
  return kNames[way.index];
}

INSTANTIATE_TEST_SUITE_P(Robustness, EachWay, testing::ValuesIn(kWays), name_of_way);

TEST_P(EachWay, FollowsResizes) {
  const Model models[] = {encoder_decoder(1, 8), encoder_decoder(3, 14), encoder_decoder(1, 2),
                          encoder_decoder(1, 8)};
  Runtime runtime(models[0], GetParam());
  for (const Model& model : models) {
    runtime.resize(model);
    EXPECT_TRUE(runs_right(runtime));
  }
}

TEST_P(EachWay, NamesABadIndexAndStaysUsable) {
  Builder builder;
  const Ints shape = {1, 4, 4, 16};
  const Pooled pooled = {.values = builder.input(shape), .indices = builder.input(shape)};
  for (double& index : builder[pooled.indices].values) index = 1;
  builder.unpool(pooled, Window({2, 2}, {2, 2}), Dialect::kMediaPipe);
  const Model good = builder.build();
  const std::pair<double, const char*> cases[] = {{-1, "is negative"},
                                                  {NAN, "is NaN"},
                                                  {4, "outside its window"},
                                                  {1e30, "outside its window"},
                                                  {1e-44, "an integer's bits"}};
  Runtime runtime(good, GetParam());
  for (const auto& [index, message] : cases) {
    Model bad = good;
    bad.tensors[pooled.indices].values[77] = index;
    runtime.resize(bad);
    EXPECT_FALSE(runtime.run()) << index;
    EXPECT_THAT(runtime.error(),
                AllOf(HasSubstr("MaxUnpooling2D"), HasSubstr("element 77"), HasSubstr(message)));
    runtime.resize(good);
    EXPECT_TRUE(runs_right(runtime));
  }
}

// Loads and runs the model while its nth allocation fails, or none for 0. Returns how many it made.
int64_t run_short_of_memory(const Model& model, Way way, int64_t nth) {
  const int64_t start = heap::allocations;
  heap::fail_at = nth ? start + nth : 0;
  try {
    Runtime runtime(model, way, 2);
    const bool ran = runtime.run();
    const int64_t made = heap::allocations - start;
    heap::fail_at = 0;
    if (ran) {
      EXPECT_TRUE(has_right_results(runtime));
    } else {
      EXPECT_THAT(runtime.error(), HasSubstr("out of memory"));
    }
    return made;
  } catch (const std::bad_alloc&) {
    // The allocation was the test runtime's own. One that left the library would have ended the process.
    return nth;
  }
}

TEST_P(EachWay, SurvivesEachAllocationFailing) {
  // The library remembers its last workspace until it makes the next.
  constexpr int64_t kRemembered = 2;
  const Model model = encoder_decoder(1, 2);
  const int64_t needed = run_short_of_memory(model, GetParam(), 0);
  for (int64_t nth = 1; nth <= needed; ++nth) {
    const int64_t live = heap::live;
    run_short_of_memory(model, GetParam(), nth);
    ASSERT_LE(heap::live, live + kRemembered) << "a leak when allocation " << nth << " fails";
  }
}

TEST_P(EachWay, RefusesAnotherTensorLayout) {
  const Model model = encoder_decoder(1, 2);
  for (size_t extra = sizeof(void*); extra < sizeof(abi::Tensor); extra += sizeof(void*)) {
    Runtime runtime(model, GetParam());
    abi::Context& context = runtime.context();
    const size_t size = sizeof(abi::Tensor) + extra;
    std::vector<char> wider(context.tensors_size * size);
    for (size_t i = 0; i < context.tensors_size; ++i) {
      std::memcpy(&wider[i * size], &context.tensors[i], sizeof(abi::Tensor));
    }
    context.tensors = reinterpret_cast<abi::Tensor*>(wider.data());
    EXPECT_FALSE(runtime.prepare()) << extra << " more bytes";
    EXPECT_THAT(runtime.error(), HasSubstr("ABI is not the one that we know")) << extra << " more bytes";
  }
}

TEST_P(EachWay, LeaksNothingOverManyLives) {
  constexpr int kLives = 3400;
  const Model model = encoder_decoder(1, 2, 4);
  const auto blocks_after_a_life = [&]() -> int64_t {
    {
      Runtime runtime(model, GetParam());
      EXPECT_TRUE(runs_right(runtime));
    }
    return heap::live;
  };
  const int64_t after_the_first = blocks_after_a_life();
  for (int life = 1; life < kLives; ++life) {
    ASSERT_EQ(blocks_after_a_life(), after_the_first) << "in life " << life;
  }
}

TEST(Robustness, ADamagedModelRunsOrGivesAMessage) {
  constexpr int kModels = 600;
  int refused = 0;
  for (int seed = 0; seed < kModels; ++seed) {
    Choices choices(seed);
    Model model = seed % 3 ? random_pair(choices, 6) : random_network(choices, 4);
    damage(choices, model);
    Runtime runtime(model, choices.from(kWays));
    if (runtime.run()) continue;
    EXPECT_STRNE(runtime.error(), "") << "with seed " << seed;
    ++refused;
  }
  EXPECT_GT(refused, kModels / 6) << "the damage is too mild to test anything";
}

TEST(Robustness, AnotherResolverIsRefused) {
  struct Resolver {
    virtual const abi::Registration* find_builtin(int, int) const { return nullptr; }
    virtual const abi::Registration* find_custom(const char*, int) const { return nullptr; }
  } resolver;
  EXPECT_NE(tflite_ops_register(&resolver), TFLITE_OPS_OK);
  EXPECT_THAT(tflite_ops_last_error(), HasSubstr("does not have the ABI"));
}

}  // namespace
}  // namespace tflite_ops::test
