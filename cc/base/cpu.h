// What this processor can run.
#pragma once

namespace tflite_ops {

// A set of these bits.
using Features = unsigned;

constexpr Features kSse2 = 1 << 0;
constexpr Features kAvx2 = 1 << 1;    // With FMA.
constexpr Features kAvx512 = 1 << 2;  // F, BW, DQ and VL.
constexpr Features kAvx512Vnni = 1 << 3;
constexpr Features kNeon = 1 << 4;
constexpr Features kNeonDotProduct = 1 << 5;
// We have no kernels for these, but XNNPACK has.
constexpr Features kAvxVnni = 1 << 6;
constexpr Features kAmxInt8 = 1 << 7;
constexpr Features kNeonMatrices = 1 << 8;

Features cpu_features();

}  // namespace tflite_ops
