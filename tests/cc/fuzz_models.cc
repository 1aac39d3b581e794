// Prepare and Eval. A valid model must give the reference's results. A damaged one may give any
// result or a message, but nothing that a sanitizer objects to. FUSED chooses networks over single ops. With
// SHOW_MODEL in the environment, each model is printed before it runs.
#include <cstdio>

#include "random_models.h"
#include "runtime.h"

using namespace tflite_ops::test;

namespace {

Model make_op(Choices& choices) {
  return choices.one_in(4) ? random_transposed_conv(choices, 6) : random_pair(choices, 8);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Each part of the input keeps its meaning when the other changes.
  const size_t head = std::min<size_t>(size, 32);
  Choices harm(data, head), choices(data + head, size - head);
  Model model = FUSED ? random_network(choices, 6) : make_op(choices);
  const Way way =
      FUSED ? Way::kFusingDelegate : harm.of({Way::kRegistration, Way::kDelegate, Way::kFusingDelegate});
  const int faults = harm.between(0, 4);
  for (int i = 0; i < faults; ++i) damage(harm, model);
  if (std::getenv("SHOW_MODEL")) std::fputs(describe(model).c_str(), stderr);

  Runtime runtime(model, way);
  if (faults) runtime.most_tensor_bytes = 256 << 10;
  const bool ran = runtime.run();
  const std::string problem = faults ? (ran || *runtime.error() ? "" : "it failed without a message")
                              : ran  ? runtime.mismatch()
                                     : runtime.error();
  if (problem.empty()) return 0;
  std::fprintf(stderr, "%s\n%s", problem.c_str(), describe(model).c_str());
  std::abort();
}
