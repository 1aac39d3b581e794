# The C++ tests under ASan and UBSan, built by clang, then a short seeded run of each fuzzer.
# AVX-512 is emulated, so that its logic is tested on any machine.
source "$(dirname "$0")/../common.sh"

need_apt clang libclang-rt-dev llvm
build_tests asan -DCMAKE_CXX_COMPILER=clang++ -DBUILD_SHARED_LIBS=OFF -DTFLITE_OPS_EMULATE_AVX512=ON \
  -DTFLITE_OPS_SANITIZE=address,undefined,float-cast-overflow,fuzzer-no-link
run_ctest asan

cd "$work/asan/tests/cc"
rm -rf seeds && mkdir seeds && ./option_seeds seeds
# Compared values include addresses, which would make each run differ.
fuzz() { "$@" -seed=1 -use_cmp=0 -reload=0 -len_control=0 -max_len=512 -verbosity=0 -print_funcs=0 -print_final_stats=1; }
fuzz ./fuzz_options -runs=50000 seeds
fuzz ./fuzz_ops -runs=5000
fuzz ./fuzz_networks -runs=1500
fuzz ./fuzz_frames -runs=3000
