# The threaded C++ tests under TSan.
source "$(dirname "$0")/../common.sh"

need_apt clang libclang-rt-dev llvm
# TSan's operator new takes the place of the tests' own.
build_tests tsan -DCMAKE_CXX_COMPILER=clang++ -DTFLITE_OPS_SANITIZE=thread \
  -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-multiple-definition
# This TSan cannot lay out its memory when addresses are as random as newer kernels make them.
setarch -R ctest --test-dir "$work/tsan" --output-on-failure --no-tests=error -R threads
