#include "api/status.h"

#include <cstdio>
#include <new>

#include "base/error.h"

namespace tflite_ops {
namespace {

thread_local char last_error[1024];

}  // namespace

TfliteOpsStatus status_of_exception(const char* function) noexcept {
  const auto keep = [function](TfliteOpsStatus status, const char* message) {
    std::snprintf(last_error, sizeof last_error, "%s: %s", function, message);
    return status;
  };
  try {
    throw;
  } catch (const TypeError& error) {
    return keep(TFLITE_OPS_BAD_TYPE, error.what());
  } catch (const Error& error) {
    return keep(TFLITE_OPS_BAD_VALUE, error.what());
  } catch (const std::bad_alloc&) {
    return keep(TFLITE_OPS_FAILED, "out of memory");
  } catch (const std::exception& error) {
    return keep(TFLITE_OPS_FAILED, error.what());
  }
}

}  // namespace tflite_ops

const char* tflite_ops_last_error() { return tflite_ops::last_error; }
