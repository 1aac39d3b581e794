// Where exceptions end and the C interface's statuses begin.
#pragma once

#include "api/tflite_ops.h"

namespace tflite_ops {

// Call from a catch block. Keeps the message for tflite_ops_last_error.
TfliteOpsStatus status_of_exception(const char* function) noexcept;

// `function` starts the message.
template <class Action>
TfliteOpsStatus with_status(const char* function, Action action) noexcept {
  try {
    action();
    return TFLITE_OPS_OK;
  } catch (...) {
    return status_of_exception(function);
  }
}

}  // namespace tflite_ops
