// Random models against the naive loops. ctest runs these once for each instruction set.
#include "check.h"
#include "heap.h"
#include "random_models.h"
#include "runtime.h"

namespace tflite_ops::test {
namespace {

// Returns the kernels that the delegate reported.
std::string check_models(Model (*make)(Choices&, int), int count, int size, int threads,
                         std::initializer_list<Way> ways) {
  std::string kernels;
  for (int seed = 0; seed < count; ++seed) {
    Choices choices(seed);
    const Model model = make(choices, size);
    const auto about = [&](const std::string& problem) {
      return problem + ", with seed " + std::to_string(seed) + "\n" + describe(model);
    };
    for (Way way : ways) {
      Runtime runtime(model, way, threads);
      CHECK(runtime.prepare(), about(runtime.error()));
      // The second run finds the memory as the first has left it.
      for (int run = 0; run < 2; ++run) {
        const int64_t allocations = heap::allocations;
        CHECK(runtime.invoke(), about(runtime.error()));
        CHECK(heap::allocations == allocations, about("Eval allocated"));
        CHECK(runtime.mismatch().empty(), about(runtime.mismatch()));
      }
      kernels += runtime.kernels();
    }
  }
  return kernels;
}

TEST(kernels_pool_and_unpool) {
  check_models(random_pair, 2000, 10, 1, {Way::kRegistration, Way::kFusingDelegate});
}

TEST(kernels_transposed_conv) {
  check_models(random_transposed_conv, 400, 8, 1, {Way::kRegistration, Way::kDelegate});
}

TEST(kernels_fused_networks) {
  const std::string ran = check_models(random_network, 600, 8, 1, {Way::kFusingDelegate});
  for (std::string kernel : {"pool", "unpool", "conv", "depthwise", "transposed conv", "sparse conv",
                             "winograd conv", "elementwise", "copy"})
    CHECK(has(ran, "+ " + kernel + " +"), "no network ran " + kernel);
}

// A program with little work stays on one thread. This adds a pair that is cheap to check, but moves 7 MB.
template <Model (*make)(Choices&, int)>
Model with_ballast(Choices& choices, int size) {
  static const Model ballast = [] {
    Builder builder;
    const Window window({8, 8}, {8, 8});
    const Pooled pooled = {builder.input({1, 15, 15, 64}, abi::kInt64),
                           builder.input({1, 15, 15, 64}, abi::kUint8)};
    const int large = builder.unpool(pooled, window, Dialect::kOwn);
    builder.pool(large, window, Dialect::kOwn, abi::kUint8);
    builder[large].values.clear();
    return builder.build();
  }();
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

TEST(threads_pool_and_unpool) { check_models(with_ballast<random_pair>, 30, 70, 2, {Way::kFusingDelegate}); }

TEST(threads_fused_networks) {
  check_models(with_ballast<random_network>, 16, 36, 2, {Way::kFusingDelegate});
}

// An output of this size is written past the cache.
TEST(kernels_streaming_unpool) {
  const auto make = [](Choices&, int side) {
    Builder builder;
    const Pooled pooled = {builder.input({1, side, side, 64}), builder.input({1, side, side, 64})};
    for (double& index : builder[pooled.indices].values) index = static_cast<int>(index + 9) % 4;
    builder.unpool(pooled, Window({2, 2}, {2, 2}), Dialect::kMediaPipe);
    return builder.build();
  };
  check_models(make, 1, 112, 1, {Way::kRegistration});
}

}  // namespace
}  // namespace tflite_ops::test
