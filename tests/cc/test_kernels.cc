// Random models against the naive loops.
#include <set>

#include "checks.h"
#include "each_isa.h"
#include "models/random_models.h"

namespace tflite_ops::test {
namespace {

using ModelKernels = EachIsa;

TEST_F(ModelKernels, PoolAndUnpool) {
  expect_right_results(
      {.make = random_pair, .count = 2000, .size = 10, .ways = {Way::kRegistration, Way::kFusingDelegate}});
}

TEST_F(ModelKernels, TransposedConvolution) {
  expect_right_results({.make = random_transposed_conv,
                        .count = 400,
                        .size = 8,
                        .ways = {Way::kRegistration, Way::kDelegate}});
}

TEST_F(ModelKernels, FusedNetworks) {
  const std::string ran = expect_right_results({.make = random_network, .count = 600, .size = 8});
  for (const char* kernel : {"pool", "unpool", "conv", "depthwise", "transposed conv", "sparse conv",
                             "winograd conv", "elementwise", "copy"}) {
    EXPECT_NE(ran.find(std::string("+ ") + kernel + " +"), std::string::npos) << "no network ran " << kernel;
  }
}

// The fuzzer draws from the same networks, so this keeps it in step with the list.
TEST(RandomNetworks, HaveEveryFloatLayer) {
  std::set<abi::Builtin> drawn = {builtin("QUANTIZE").code};
  for (uint32_t seed = 0; seed < 100; ++seed) {
    Choices choices(seed);
    for (const Operator& node : random_network(choices, 4).nodes) drawn.insert(node.code);
  }
  for (const BuiltinOp& op : listed_builtins()) EXPECT_TRUE(drawn.contains(op.code)) << op.name;
}

Model lone_unpool(Choices& choices, int side) {
  Builder builder;
  const Ints shape = {1, side, side, 64};
  const Pooled pooled = {.values = builder.input(shape), .indices = builder.input(shape)};
  for (double& index : builder[pooled.indices].values) index = choices.between(0, 3);
  builder.unpool(pooled, Window({2, 2}, {2, 2}), Dialect::kMediaPipe);
  return builder.build();
}

TEST_F(ModelKernels, UnpoolThatWritesPastTheCache) {
  expect_right_results({.make = lone_unpool, .size = 112, .ways = {Way::kRegistration}});
}

}  // namespace
}  // namespace tflite_ops::test
