# The CUDA kernels: compiled by nvcc, where a spilled register is an error too, and tested on the emulator.
source "$(dirname "$0")/../common.sh"

# One folder serves both builds, so that the CPU kernels are compiled once.
build cuda -DTFLITE_OPS_CUDA=ON -DTFLITE_OPS_CUDA_RUNTIME= -DCMAKE_CUDA_ARCHITECTURES=90 \
  -DCMAKE_SHARED_LINKER_FLAGS=-Wl,--no-undefined
build cuda "-DTFLITE_OPS_CUDA_RUNTIME=$root/tests/with_cuda/emulator"

enter cuda 3.11
install_torch
install_wheel test
cp --remove-destination "$work/cuda/libtflite_ops.so" "$VIRTUAL_ENV/lib/python3.11/site-packages/tflite_ops"
pytest -q tests/with_cuda -k "not huge"
