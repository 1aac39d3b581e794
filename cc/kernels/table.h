// Chooses among the builds of the kernels.
//
// The kernels come in families, one to a folder. A family's sources are compiled once per instruction set,
// each into its own namespace. Kernels see only pointers, counts and strides; they neither allocate nor
// throw.
#pragma once

#include "kernels/profile.h"

namespace tflite_ops {

struct F32Kernels;
struct FrameKernels;
struct I8Kernels;
struct WindowKernels;

// These give the best that this processor runs and TFLITE_OPS_ISA allows. They fail if that names nothing.
const Profile& profile();
const F32Kernels& f32_kernels();
const I8Kernels& i8_kernels();
const FrameKernels& frame_kernels();

// Of those, the best with vectors of at most `vector_bytes`, or else the narrowest.
const WindowKernels& window_kernels(int64_t vector_bytes = INT64_MAX);

// How many times as fast as ours the runtime's int8 products may be, with features that our kernels do not
// use.
double runtime_int8_advantage();

// The names that TFLITE_OPS_ISA may take on this processor, from the least on and separated by spaces.
const char* supported_isas();

}  // namespace tflite_ops
