// The entry points that put our ops into an interpreter.
#include "api/status.h"
#include "delegate/delegate.h"
#include "delegate/resolver.h"
#include "kernels/table.h"

using namespace tflite_ops;

namespace {

Delegate& delegate_of(const TfLiteDelegate* handle) {
  if (!handle) fail("the delegate is null");
  return Delegate::from(reinterpret_cast<const abi::Delegate*>(handle));
}

// Python's load_delegate passes `str(value)`.
bool parse_flag(std::string_view key, std::string_view value) {
  if (value == "true" || value == "True" || value == "1") return true;
  if (value == "false" || value == "False" || value == "0") return false;
  fail("option ", quote(key), " is ", quote(value), ", but must be true or false");
}

}  // namespace

const char* tflite_ops_isas() {
  const char* names = "";
  with_status("tflite-ops", [&] { names = supported_isas(); });
  return names;
}

TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                              size_t count, void (*report_error)(const char*)) {
  abi::Delegate* handle = nullptr;
  with_status("tflite-ops", [&] {
    bool fuse = true;
    for (size_t i = 0; i < count; ++i) {
      if (std::string_view(keys[i]) != "fuse")
        fail("option ", quote(keys[i]), " is unknown: the delegate has only \"fuse\"");
      fuse = parse_flag(keys[i], values[i]);
    }
    handle = (new Delegate(fuse))->handle();
  });
  if (!handle && report_error) report_error(tflite_ops_last_error());
  return reinterpret_cast<TfLiteDelegate*>(handle);
}

void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  if (delegate) delete &delegate_of(delegate);
}

TfliteOpsStatus tflite_ops_delegate_groups(const TfLiteDelegate* delegate, TfliteOpsGroupVisitor visit,
                                           void* user) {
  return with_status("tflite-ops", [&] {
    for (const StageReport& stage : delegate_of(delegate).report()) {
      visit(user, stage.kernels.c_str(), stage.nodes.data(), stage.nodes.size(), stage.seconds);
    }
  });
}

TfliteOpsStatus tflite_ops_delegate_why_left(const TfLiteDelegate* delegate, TfliteOpsReasonVisitor visit,
                                             void* user) {
  return with_status("tflite-ops", [&] {
    for (const Refusal& refusal : delegate_of(delegate).why_left())
      visit(user, refusal.node, refusal.reason.c_str());
  });
}

TfliteOpsStatus tflite_ops_delegate_why_not_absorbed(const TfLiteDelegate* delegate,
                                                     TfliteOpsReasonVisitor visit, void* user) {
  return with_status("tflite-ops", [&] {
    for (const Refusal& refusal : delegate_of(delegate).why_not_absorbed())
      visit(user, refusal.node, refusal.reason.c_str());
  });
}

TfliteOpsStatus tflite_ops_register(void* resolver) {
  return with_status("tflite-ops", [&] { extend_resolver(resolver); });
}

const TfLiteRegistration* tflite_ops_registration(const char* name) {
  return reinterpret_cast<const TfLiteRegistration*>(find_registration(name));
}
