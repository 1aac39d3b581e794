// The half conversion that cc/cuda uses.
#pragma once

#include "base/half.h"

inline tflite_ops::Half __ushort_as_half(uint16_t bits) { return {bits}; }
inline float __half2float(tflite_ops::Half half) { return tflite_ops::to_float(half); }
