#include "kernels/f32/build.h"

namespace tflite_ops::TFLITE_OPS_ISA {

extern constexpr F32Kernels kF32Kernels = {
    .lanes = TFLITE_OPS_VECTOR_BYTES / sizeof(float),
    .conv = conv,
    .tile_pixels = tile_pixels,
    .finish = finish,
    .sparse = sparse,
    .list_values = list_values,
    .to_points = to_points,
    .doubled_to_points = doubled_to_points,
    .from_points = from_points,
    .weights_to_points = weights_to_points,
    .rows_to_columns = rows_to_columns,
    .add_multiple = add_multiple,
    .all_finite = all_finite,
    .repeat = repeat,
    .copy_pixels = copy_pixels,
    .interpolate = interpolate,
    .average = average,
    .arithmetic = arithmetic,
    .logistic = logistic,
    .swish = swish,
    .softmax = softmax,
    .arg_max = arg_max,
};

}  // namespace tflite_ops::TFLITE_OPS_ISA
