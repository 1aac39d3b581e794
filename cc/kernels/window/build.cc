#include "kernels/window/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {

extern constexpr WindowKernels kWindowKernels = {.vector_bytes = TFLITE_OPS_VECTOR_BYTES,
                                                 .pool = pool,
                                                 .unpool = unpool,
                                                 .pool_twin_pixels = pool_twin_pixels,
                                                 .unpool_by_blocks = unpool_by_blocks,
                                                 .scatter_flat = scatter_flat,
                                                 .pool_by_picks = pool_by_picks,
                                                 .pool_by_strips = pool_by_strips,
                                                 .clamp = clamp,
                                                 .transpose = transpose};

}  // namespace tflite_ops::TFLITE_OPS_ISA
