# gcc's build: the C++ tests, and the examples against a shared and a static install.
source "$(dirname "$0")/../common.sh"

enter gcc 3.11
uv pip install -q --no-deps ai-edge-litert
packages=$(python -c 'import site; print(*site.getsitepackages())')
for shared in OFF ON; do
  build_with_gcc -DBUILD_SHARED_LIBS=$shared -DTFLITE_OPS_CUDA=OFF
  prefix=$work/prefix-shared-$shared
  rm -rf "$prefix"
  cmake --install "$work/gcc" --prefix "$prefix" --strip
  cmake -S docs/example -B "$prefix/example" -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$prefix;$packages" \
    -DCMAKE_C_FLAGS="-Wall -Wextra -Wpedantic -Werror"
  cmake --build "$prefix/example"
  "$prefix/example/arrays" | grep -x '0 5 0 0'
done
run_ctest gcc
