// QUANTIZE, of floats or to another quantization, and DEQUANTIZE.
#include "fusion/conversions.h"
#include "layers/list.h"

namespace tflite_ops {

Node read_quantize(const BuiltinReader& node) {
  return node.make_converting(node.image_or_vectors(0), std::make_shared<ConversionLayer>(),
                              {Type::kInt8, Type::kUint8});
}

Node read_dequantize(const BuiltinReader& node) {
  return node.make_converting(node.image_or_vectors(0), std::make_shared<ConversionLayer>(),
                              {Type::kFloat32});
}

}  // namespace tflite_ops
