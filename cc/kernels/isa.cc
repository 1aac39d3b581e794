#include "kernels/isa.h"

#include "kernels/simd.h"

#define TFLITE_OPS_QUOTE(name) #name
#define TFLITE_OPS_NAME(macro) TFLITE_OPS_QUOTE(macro)

namespace tflite_ops::TFLITE_OPS_ISA {

const Kernels kKernels = {TFLITE_OPS_NAME(TFLITE_OPS_ISA),
                          kVectorBytes,
                          pool,
                          unpool,
                          kTiles,
                          finish,
                          sparse,
                          winograd,
                          &kFrameKernels};

}  // namespace tflite_ops::TFLITE_OPS_ISA
