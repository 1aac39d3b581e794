# The CUDA kernels: compiled by nvcc, where a spilled register is an error too, and tested on the emulator.
source "$(dirname "$0")/../common.sh"

build_with_gcc -DBUILD_SHARED_LIBS=ON -DTFLITE_OPS_CUDA=ON -DTFLITE_OPS_CUDA_RUNTIME= -DCMAKE_CUDA_ARCHITECTURES=90 \
  -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--no-undefined
build_with_gcc "-DTFLITE_OPS_CUDA_RUNTIME=$root/tests/with_cuda/emulator"

enter cuda 3.11
install_torch
install_wheel test
cp --remove-destination "$work/gcc/libtflite_ops.so" "$VIRTUAL_ENV/lib/python3.11/site-packages/tflite_ops"
pytest -q tests/with_cuda -k "not huge"
