// The option formats of the custom ops. docs/ops.md describes them.
#pragma once

#include <string_view>

#include "ops/window/plan.h"
#include "tflite/abi.h"

namespace tflite_ops {

// The enums of the runtime's option structs. Each fails on a code that we do not run.
Padding padding_from_code(int32_t code);
Clamp activation_from_code(int32_t code);

WindowOptions pool_options(const abi::PoolParams& params);

// These give completed options.
WindowOptions parse_standard_pool(std::string_view bytes);
WindowOptions parse_standard_unpool(std::string_view bytes);
WindowOptions parse_tensorflow_pool(std::string_view bytes);
WindowOptions parse_own_pool(std::string_view bytes);
WindowOptions parse_own_unpool(std::string_view bytes);

// The kernel's size is left for the weights to tell.
WindowOptions parse_transposed_conv(std::string_view bytes);

}  // namespace tflite_ops
