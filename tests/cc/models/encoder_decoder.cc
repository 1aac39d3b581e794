#include "models/encoder_decoder.h"

#include "models/builder.h"

namespace tflite_ops::test {

Model encoder_decoder(int batch, int side, int channels) {
  const Window halve({2, 2}, {2, 2});
  Window keep({3, 3}, {1, 1});
  keep.padding = "same";

  // The constants are drawn first, so that the input's size does not change them.
  Builder builder;
  const int encoding = builder.constant({channels, 3, 3, 3}, 1);
  const int slopes = builder.constant({channels}, 2);
  const int decoding = builder.constant({channels, 3, 3, channels}, 1);
  const int enlarging = builder.constant({2, 2, 2, channels}, 1);

  int x = builder.input({batch, side, side, 3});
  x = builder.conv(x, encoding, kNoTensor, keep);
  x = builder.binary(abi::kPrelu, x, slopes);
  const Pooled pooled = builder.pool(x, halve, Dialect::kMediaPipe, abi::kFloat32);
  x = builder.unpool(pooled, halve, Dialect::kMediaPipe);
  x = builder.conv(x, decoding, kNoTensor, keep);
  builder.transposed_conv(x, enlarging, kNoTensor, halve, {2 * side, 2 * side}, Dialect::kMediaPipe);
  return builder.build();
}

}  // namespace tflite_ops::test
