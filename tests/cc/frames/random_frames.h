// Random calls of the two ends of a frame, checked against naive loops. The tests and the fuzzer share them.
#pragma once

#include <memory>
#include <string>

#include "models/choices.h"
#include "tflite_ops.h"

namespace tflite_ops::test {

using Scaler = std::unique_ptr<TfliteOpsScaler, decltype(&tflite_ops_scaler_destroy)>;

// Null if it could not be made.
Scaler make_scaler(int threads);

// Each returns what went wrong, or nothing. Every array is exactly as large as its description says, so that
// a sanitizer sees any access past it. With `faults`, that many arguments are spoilt, and any result will do
// but a failure with no message.
std::string try_input(TfliteOpsScaler* scaler, Choices& choices, int largest_side, int faults = 0);
std::string try_output(TfliteOpsScaler* scaler, Choices& choices, int largest_side, int faults = 0);

}  // namespace tflite_ops::test
