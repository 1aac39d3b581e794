// ctest runs each suite whose name ends in "Kernels" once for each instruction set. This is their fixture.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "tflite_ops.h"

namespace tflite_ops::test {

class EachIsa : public testing::Test {
 protected:
  void SetUp() override {
    const char* isa = std::getenv("TFLITE_OPS_ISA");
    const std::string supported = " " + std::string(tflite_ops_isas()) + " ";
    if (isa && supported.find(" " + std::string(isa) + " ") == std::string::npos) {
      GTEST_SKIP() << "the processor lacks " << isa;
    }
  }
};

}  // namespace tflite_ops::test
