// Runs the tests whose names contain the argument. With TFLITE_OPS_ISA set to what the processor lacks, it
// skips.
#include <cstdio>
#include <cstdlib>
#include <map>

#include "check.h"
#include "tflite_ops.h"

namespace tflite_ops::test {
namespace {

auto& tests() {
  static std::map<std::string, void (*)()> all;
  return all;
}

}  // namespace

bool add_test(const char* name, void (*run)()) { return tests().emplace(name, run).second; }

}  // namespace tflite_ops::test

int main(int count, char** arguments) {
  using namespace tflite_ops::test;
  const char* isa = std::getenv("TFLITE_OPS_ISA");
  if (isa && !has(tflite_ops_isas(), isa)) return SKIP_STATUS;
  int passed = 0, failed = 0;
  for (const auto& [name, run] : tests()) {
    if (count > 1 && !has(name, arguments[1])) continue;
    try {
      run();
      ++passed;
    } catch (const std::exception& error) {
      std::printf("%s failed, %s\n", name.c_str(), error.what());
      ++failed;
    }
  }
  std::printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
