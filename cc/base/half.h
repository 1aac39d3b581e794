// IEEE half precision, which not every compiler and processor that we serve provides.
#pragma once

#include "base/portable.h"

namespace tflite_ops {

struct Half {
  uint16_t bits;
};

TFLITE_OPS_PORTABLE float to_float(Half half) {
  const uint32_t sign = uint32_t{half.bits & 0x8000u} << 16;
  const uint32_t magnitude = half.bits & 0x7fffu;
  uint32_t bits = (magnitude << 13) + ((127 - 15) << 23);
  if (magnitude >= 0x7c00) bits |= 0x7f800000;
  if (magnitude < 0x400) bits = bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24f);
  return bit_cast<float>(sign | bits);
}

// Rounds to the nearest half, ties to even.
TFLITE_OPS_PORTABLE Half to_half(float value) {
  const uint32_t bits = bit_cast<uint32_t>(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  uint32_t result;
  if (magnitude >= 0x47800000) {
    result = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
  } else if (magnitude < 0x38800000) {
    // Floats next to 0.5 are spaced like subnormal halves, so the addition does the rounding.
    result = bit_cast<uint32_t>(bit_cast<float>(magnitude) + 0.5f) - bit_cast<uint32_t>(0.5f);
  } else {
    result = (magnitude - ((127 - 15) << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  }
  return {static_cast<uint16_t>((bits >> 16 & 0x8000) | result)};
}

}  // namespace tflite_ops
