#include "tflite/options.h"

#include <cstring>

#include "base/error.h"
#include "tflite/flexbuffer.h"

namespace tflite_ops {
namespace {

constexpr int64_t kFormatVersion = 1;

// MediaPipe adds this to its float indices, so that truncation cannot lose one.
constexpr float kStandardIndexBias = 0.1f;

template <class Params>
Params leading_fields(std::string_view bytes, size_t size = sizeof(Params)) {
  if (bytes.size() < size) fail("the options have ", bytes.size(), " bytes, but must have at least ", size);
  Params params{};
  std::memcpy(&params, bytes.data(), size);
  return params;
}

Shape height_and_width(FlexMap& map, const char* key) {
  const Shape list = map.take_list(key);
  if (list.size() != 4 || list[0] != 1 || list[3] != 1)
    fail(key, " is ", list, ", but must be [1, height, width, 1]");
  return {list[1], list[2]};
}

WindowOptions shared_own_options(FlexMap& map) {
  const std::optional<int64_t> version = map.take_integer("version");
  if (!version) fail("the options must have a format version");
  if (*version != kFormatVersion) {
    fail("the options have format version ", *version, ", but this release of tflite-ops reads version ",
         kFormatVersion);
  }
  WindowOptions options;
  options.kernel = map.take_list("kernel");
  options.stride = map.take_list("stride");
  options.dilation = map.take_list("dilation");
  options.padding = padding_named(map.take_string("padding").value_or("valid"));
  options.pad_before = map.take_list("pad_before");
  options.pad_after = map.take_list("pad_after");
  options.layout = layout_named(map.take_string("layout").value_or("channels_last"));
  options.index = index_named(map.take_string("index").value_or("window"));
  options.activation = activation_named(map.take_string("activation").value_or("none"));
  return options;
}

}  // namespace

Padding padding_from_code(int32_t code) {
  if (code != 1 && code != 2) fail("padding is ", code, ", but must be 1 (SAME) or 2 (VALID)");
  return code == 1 ? Padding::kSame : Padding::kValid;
}

Clamp activation_from_code(int32_t code) {
  constexpr const char* kNames[] = {"none", "relu", "relu_n1_to_1", "relu6"};
  if (code < 0 || code > 3)
    fail("activation is ", code, ", but must be 0 (none), 1 (ReLU), 2 (ReLU-1..1) or 3 (ReLU6)");
  return activation_named(kNames[code]);
}

WindowOptions pool_options(const abi::PoolParams& params) {
  WindowOptions options;
  options.kernel = {params.height, params.width};
  options.stride = {params.stride_height, params.stride_width};
  options.padding = padding_from_code(params.padding);
  options.activation = activation_from_code(params.activation);
  return completed(options);
}

WindowOptions parse_standard_pool(std::string_view bytes) {
  WindowOptions options = pool_options(leading_fields<abi::PoolParams>(bytes));
  options.index_bias = kStandardIndexBias;
  return options;
}

WindowOptions parse_standard_unpool(std::string_view bytes) {
  WindowOptions options = pool_options(leading_fields<abi::PoolParams>(bytes));
  options.activation = {};
  return options;
}

WindowOptions parse_tensorflow_pool(std::string_view bytes) {
  FlexMap map(bytes);
  WindowOptions options;
  options.kernel = height_and_width(map, "ksize");
  options.stride = height_and_width(map, "strides");
  const std::string_view padding = map.take_string("padding").value_or("");
  if (padding != "SAME" && padding != "VALID")
    fail("padding is ", quote(padding), ", but must be \"SAME\" or \"VALID\"");
  options.padding = padding == "SAME" ? Padding::kSame : Padding::kValid;
  options.index = map.take_integer("include_batch_in_index").value_or(0) ? IndexConvention::kTensor
                                                                         : IndexConvention::kImage;
  return completed(options);
}

WindowOptions parse_own_pool(std::string_view bytes) {
  FlexMap map(bytes);
  WindowOptions options = shared_own_options(map);
  options.ceil_mode = map.take_integer("ceil_mode").value_or(0);
  map.expect_no_more();
  return completed(options);
}

WindowOptions parse_own_unpool(std::string_view bytes) {
  FlexMap map(bytes);
  WindowOptions options = shared_own_options(map);
  options.overlap = overlap_named(map.take_string("overlap").value_or("last"));
  options.output_size = map.take_list("output_size");
  map.expect_no_more();
  return completed(options);
}

WindowOptions parse_transposed_conv(std::string_view bytes) {
  const auto params =
      leading_fields<abi::TransposeConvParams>(bytes, offsetof(abi::TransposeConvParams, activation));
  WindowOptions options;
  options.padding = padding_from_code(params.padding);
  options.stride = {params.stride_height, params.stride_width};
  return options;
}

}  // namespace tflite_ops
