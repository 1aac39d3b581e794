#pragma once

#include "models/model.h"

namespace tflite_ops::test {

// A down and an up block. The weights are the same at every size.
Model encoder_decoder(int batch, int side, int channels = 32);

}  // namespace tflite_ops::test
