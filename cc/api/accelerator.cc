// The delegate as an accelerator of LiteRT's CompiledModel.
#include <cstdio>
#include <utility>

#include "api/status.h"
#include "delegate/delegate.h"
#include "tflite/accelerator_abi.h"

using namespace tflite_ops;
namespace litert = tflite_ops::abi::litert;

namespace {

// LiteRT passes on no message of ours, and goes on without an accelerator whose version it does not know. So
// the application asks afterwards.
struct Outcome {
  bool was_used = false;
  TfliteOpsStatus status = TFLITE_OPS_OK;
  abi::Delegate* delegate = nullptr;
};
thread_local Outcome last_outcome;

constexpr char kWhatWeKnow[] = "tflite-ops knows its accelerator ABI 1.1, as in LiteRT 2.3 to 2.5";

litert::Hardware hardware_asked_for(const litert::RuntimeContext& runtime, const litert::Options* options) {
  const litert::Header& header = runtime.header;
  if (header.major != litert::kMajorVersion || header.size < sizeof runtime)
    fail("this LiteRT has version ", header.major, ".", header.minor, ", but ", kWhatWeKnow);
  litert::Hardware hardware;
  if (runtime.get_hardware(options, &hardware) != litert::kOk)
    fail("LiteRT did not say which hardware to use");
  return hardware;
}

void offer_delegate(const litert::RuntimeContext& runtime, const litert::Options* options,
                    litert::DelegateWrapper** wrapper) {
  const litert::Hardware hardware = hardware_asked_for(runtime, options);
  if (hardware & litert::kGpu) {
    fail(
        "the options ask for the GPU, but in this environment tflite-ops has the GPU accelerator's place: "
        "ask for the CPU alone, or convert with target \"mediapipe\" or \"builtin\" and use an environment "
        "without tflite-ops");
  }
  if (!(hardware & litert::kCpu)) return;
  auto delegate = std::make_unique<Delegate>(/*fuse=*/true);
  const auto destroy = [](abi::Delegate* handle) { delete &Delegate::from(handle); };
  if (runtime.wrap_delegate(delegate->handle(), destroy, wrapper) != litert::kOk)
    fail("LiteRT would not take the delegate");
  last_outcome = {.was_used = true, .delegate = delegate.release()->handle()};
}

litert::Status create_delegate(const litert::RuntimeContext* runtime, void*, const void*,
                               const litert::Options* options, litert::DelegateWrapper** wrapper) {
  *wrapper = nullptr;
  last_outcome = {};
  const TfliteOpsStatus status =
      with_status("tflite-ops", [&] { offer_delegate(*runtime, options, wrapper); });
  if (status == TFLITE_OPS_OK) return litert::kOk;
  last_outcome = {.was_used = true, .status = status};
  // Beside LiteRT's own log, for a program that does not ask.
  std::fprintf(stderr, "%s\n", tflite_ops_last_error());
  return litert::kUnsupported;
}

template <class T>
litert::Status answer(T* place, T value) {
  *place = value;
  return litert::kOk;
}

constexpr litert::Accelerator kAccelerator = {
    .header = {.size = sizeof(litert::Accelerator), .major = litert::kMajorVersion},
    .get_name = [](const void*, const char** name) { return answer(name, "tflite-ops"); },
    .get_version = [](const void*, litert::Version* version) { return answer(version, {.major = 1}); },
    .get_hardware = [](const void*, litert::Hardware* hardware) { return answer(hardware, litert::kCpu); },
    // So LiteRT calls us whatever hardware is asked for, and we can refuse the GPU.
    .compiles_just_in_time = [](const void*, bool* does) { return answer(does, false); },
    .create_delegate = create_delegate};

}  // namespace

const void* tflite_ops_accelerator() { return &kAccelerator; }

TfliteOpsStatus tflite_ops_accelerator_check(TfLiteDelegate** delegate) {
  const Outcome outcome = std::exchange(last_outcome, {});
  if (delegate) *delegate = reinterpret_cast<TfLiteDelegate*>(outcome.delegate);
  if (outcome.was_used) return outcome.status;
  return with_status("tflite-ops", [] {
    fail(
        "LiteRT did not use our accelerator: it could not read the model, was not asked for the CPU, or is "
        "of "
        "another version; ",
        kWhatWeKnow);
  });
}
