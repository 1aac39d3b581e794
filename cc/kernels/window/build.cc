#include "kernels/window/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {

extern constexpr WindowKernels kWindowKernels = {.vector_bytes = TFLITE_OPS_VECTOR_BYTES,
                                                 .pool = pool,
                                                 .unpool = unpool,
                                                 .scatter_flat = scatter_flat,
                                                 .pool_by_picks = pool_by_picks,
                                                 .clamp = clamp,
                                                 .transpose = transpose};

}  // namespace tflite_ops::TFLITE_OPS_ISA
