// Prepare and Eval. A valid model must give the reference's results, survive a resize, whatever comes of
// that, and be right again at its own size. A damaged one may give any result or a message, but nothing that
// a sanitizer objects to. FUSED chooses networks over single ops. With SHOW_MODEL in the environment, each
// model is printed before it runs.
#include <cstdio>

#include "models/random_models.h"
#include "runtime/runtime.h"

using namespace tflite_ops::test;

namespace {

constexpr size_t kDamageBytes = 32;
constexpr int kMostFaults = 4;
constexpr size_t kMostDamagedTensorBytes = 256 << 10;

Model make_op(Choices& choices) {
  return choices.one_in(4) ? random_transposed_conv(choices, 6) : random_pair(choices, 8);
}

Model make_network(Choices& choices) {
  return choices.one_in(3) ? random_quantized_network(choices, 6) : random_network(choices, 6);
}

// Empty if there is none.
std::string problem_in_running(Runtime& runtime, bool is_damaged) {
  const bool ran = runtime.run();
  if (!is_damaged) return ran ? runtime.mismatch() : runtime.error();
  return ran || *runtime.error() ? "" : "it failed without a message";
}

std::string problem_in_resizing(Runtime& runtime, const Model& model, const Model& resized) {
  runtime.resize(resized);
  const std::string problem = problem_in_running(runtime, true);
  runtime.resize(model);
  return problem.empty() ? problem_in_running(runtime, false) : problem;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // Each part of the input keeps its meaning when the other changes.
  const size_t head = std::min<size_t>(size, kDamageBytes);
  Choices harm(data, head);
  Choices choices(data + head, size - head);
  Model model = FUSED ? make_network(choices) : make_op(choices);
  const Way way =
      FUSED ? Way::kFusingDelegate : harm.of({Way::kRegistration, Way::kDelegate, Way::kFusingDelegate});
  const int faults = harm.between(0, kMostFaults);
  for (int i = 0; i < faults; ++i) damage(harm, model);
  if (std::getenv("SHOW_MODEL")) std::fputs(describe(model).c_str(), stderr);

  Runtime runtime(model, way);
  if (faults) runtime.most_tensor_bytes = kMostDamagedTensorBytes;
  std::string problem = problem_in_running(runtime, faults > 0);
  if (problem.empty() && !faults) problem = problem_in_resizing(runtime, model, with_other_size(harm, model));
  if (problem.empty()) return 0;
  std::fprintf(stderr, "%s\n%s", problem.c_str(), describe(model).c_str());
  std::abort();
}
