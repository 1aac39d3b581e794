// The option parsers take any bytes, and either refuse them or give options that can be planned.
#include "base/error.h"
#include "tflite/options.h"

using namespace tflite_ops;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (auto parse : {parse_standard_pool, parse_standard_unpool, parse_tensorflow_pool, parse_own_pool,
                     parse_own_unpool, parse_transposed_conv}) {
    try {
      const WindowOptions options = parse({reinterpret_cast<const char*>(data), size});
      if (parse == parse_transposed_conv) continue;
      const Shape shape(options.kernel.size() + 2, 9);
      plan_unpool(options, {Type::kFloat32, shape}, {Type::kInt64, shape});
      plan_pool(options, {Type::kFloat32, shape}, Type::kInt32);
    } catch (const Error&) {
      // Refusing is right for most inputs.
    }
  }
  return 0;
}
