#include "kernels/f32/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {

extern constexpr F32Kernels kF32Kernels = {
    .lanes = TFLITE_OPS_VECTOR_BYTES / sizeof(float),
    .conv = conv,
    .finish = finish,
    .sparse = sparse,
    .list_values = list_values,
    .winograd = winograd,
    .copy_pixels = copy_pixels,
};

}  // namespace tflite_ops::TFLITE_OPS_ISA
