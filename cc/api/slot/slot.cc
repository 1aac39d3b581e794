// LiteRT's Python package takes an accelerator only from a library with the GPU accelerator's name. This is
// that library. It links nothing: our Python package fills it before LiteRT looks.
#include "api/tflite_ops.h"
#include "tflite/accelerator_abi.h"

using tflite_ops::abi::litert::Accelerator;

extern "C" {

TFLITE_OPS_API Accelerator LiteRtAcceleratorImpl;

TFLITE_OPS_API void tflite_ops_fill_slot(const Accelerator* accelerator) {
  LiteRtAcceleratorImpl = *accelerator;
}
}
