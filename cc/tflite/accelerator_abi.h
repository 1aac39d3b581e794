// All that we rely on of LiteRT's interface for the accelerators of a CompiledModel, in our own declarations.
// LiteRT's are in litert/c/internal: litert_accelerator_def.h and litert_runtime_context.h.
#pragma once

#include "tflite/abi.h"

namespace tflite_ops::abi::litert {

enum Status : int { kOk = 0, kUnsupported = 5 };

// A set of these bits.
using Hardware = int;
constexpr Hardware kCpu = 1, kGpu = 2;

// A new major version is another layout. A new minor one only adds fields at the end.
constexpr uint16_t kMajorVersion = 1;
struct Header {
  uint16_t size, major, minor, reserved;
};

struct Version {
  int major, minor, patch;
};

struct Options;
struct DelegateWrapper;

struct RuntimeContext {
  Header header;
  void* earlier_functions[17];
  Status (*wrap_delegate)(Delegate*, void (*destroy)(Delegate*), DelegateWrapper**);
  void* later_functions[31];
  Status (*get_hardware)(const Options*, Hardware*);  // Since minor version 1, in LiteRT 2.3.
};

struct BufferHandlers {
  Header header;
  void* functions[6];
  int option_tags[2];
  size_t type_count;
  int types[16];
};

struct Accelerator {
  Header header;
  Status (*get_name)(const void* self, const char** name);
  Status (*get_version)(const void* self, Version*);
  Status (*get_hardware)(const void* self, Hardware*);
  Status (*compiles_just_in_time)(const void* self, bool*);
  Status (*create_delegate)(const RuntimeContext*, void* environment, const void* self, const Options*,
                            DelegateWrapper**);
  void* metrics_functions[2];
  BufferHandlers buffer_handlers;
};

static_assert(!k64 || (offsetof(RuntimeContext, wrap_delegate) == 144 && sizeof(RuntimeContext) == 408));
static_assert(!k64 || (offsetof(Accelerator, buffer_handlers) == 64 && sizeof(Accelerator) == 200));

}  // namespace tflite_ops::abi::litert
