#include "cuda_runtime.h"

cudaStream_t tflite_ops_emulated_stream = nullptr;
