# 64-bit ARM under qemu: the C++ tests, then our wheel on LiteRT's.
source "$(dirname "$0")/../arm.sh"

need_apt g++-aarch64-linux-gnu qemu-user
test_kernels aarch64
# That processor has no dot product.
qemu-aarch64 -cpu cortex-a76 -L /usr/aarch64-linux-gnu -E TFLITE_OPS_ISA=neondot "$work/aarch64/tests/cc/tests" \
  --gtest_filter="QuantizedKernels.*" | tee "$work/neondot.txt"
grep -qF ' OK ]' "$work/neondot.txt"

system=$work/aarch64-root features="fp asimd"
unpack_debian "$system" arm64 python3 libstdc++6
file=$(wheel aarch64)
uv pip install -q --target "$system/site" --python-version 3.11 --python-platform aarch64-manylinux_2_36 "$file"
bytes=$(stat -c %s "$system/site/tflite_ops/libtflite_ops.so")
echo "the library has $bytes bytes"
((bytes < 1500000))
test_models "$system" qemu-aarch64 -cpu cortex-a53
