#include "kernels/frame/band.h"

namespace tflite_ops::TFLITE_OPS_ISA {

// A constant expression, so that no instruction of this set runs while the library loads.
extern constexpr FrameKernels kFrameKernels = [] {
  FrameKernels kernels = {};
  kernels.band_rows = kFloats;
  kernels.block = kBlock;
  kernels.mixer_for = mixer_for;
  kernels.levels_for = levels_for;
  kernels.mix_bytes = mix_bytes;
  kernels.store_row = store_row;
  kernels.labels = make_labels;
  kernels.alpha = make_alpha;
  kernels.write_rows = write_rows;
  return kernels;
}();

}  // namespace tflite_ops::TFLITE_OPS_ISA
