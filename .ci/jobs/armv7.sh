# 32-bit ARM with NEON under qemu: the C++ tests, then the same library on tflite-runtime's wheel.
source "$(dirname "$0")/../arm.sh"

need_apt g++-arm-linux-gnueabihf qemu-user
test_kernels armv7

system=$work/armv7-root features="half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32"
unpack_debian "$system" armhf python3-numpy libstdc++6
pip install -q --target "$system/site" --no-deps --python-version 3.11 --platform manylinux_2_34_armv7l tflite-runtime==2.14.0
cp -r tflite_ops "$system/site"
cp "$work/armv7/libtflite_ops.so" "$system/site/tflite_ops"
# An install would have put links to these on the library path.
ln -sr "$system"/usr/lib/arm-linux-gnueabihf/{blas,lapack}/*.so.3 "$system/usr/lib/arm-linux-gnueabihf"
test_models "$system" qemu-arm -cpu cortex-a7
