# What the jobs share. Each function makes what it needs on first use, so any job can run alone.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
work=$root/build/ci
mkdir -p "$work"

export CI=true CMAKE_BUILD_PARALLEL_LEVEL=2 PATH=$work/tools/bin:$PATH
# Idle threads that spin would take the other job's core.
export OMP_WAIT_POLICY=PASSIVE
unset PYTHONPATH

# exclusively LOCK COMMAND...: jobs that run side by side take turns at it.
exclusively() (
  flock 9
  "${@:2}" 9>&-
) 9>"$work/$1.lock"

_apt_install() {
  dpkg -s "$@" &>/dev/null && return
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}
need_apt() { exclusively apt _apt_install "$@"; }

_conda_create() {
  [[ -e $work/conda/$1.done ]] || micromamba create -q -y -p "$work/conda/$1" -c conda-forge "${@:2}" >&2
  touch "$work/conda/$1.done"
}
# need_conda NAME PACKAGE...: puts them in $work/conda/NAME.
need_conda() { exclusively conda _conda_create "$@"; }

_make_tools() {
  [[ ! -e $work/tools/done ]] || return 0
  python3 -m venv "$work/tools"
  "$work/tools/bin/pip" install -q uv cmake ninja auditwheel patchelf wheel
  touch "$work/tools/done"
}
need_tools() { exclusively tools _make_tools; }

# build NAME CMAKE_OPTION...: builds the library in $work/NAME, with warnings as errors.
build() {
  need_tools
  cmake -S . -B "$work/$1" -G Ninja --log-level=WARNING -DTFLITE_OPS_WERROR=ON "${@:2}"
  cmake --build "$work/$1" -- --quiet
}

# build_tests NAME CMAKE_OPTION...: builds the C++ tests too.
build_tests() {
  need_apt googletest
  build "$@" -DTFLITE_OPS_TESTS=ON
}

# build_with_gcc CMAKE_OPTION...: in a folder that jobs share, so that the kernels are compiled once. The job keeps it
# until it ends.
build_with_gcc() {
  [[ -v gcc_folder ]] || { exec {gcc_folder}>"$work/gcc.lock" && flock "$gcc_folder"; }
  build_tests gcc -DCMAKE_CXX_COMPILER=g++ "$@"
}

# run_ctest NAME CTEST_OPTION...
run_ctest() { ctest --test-dir "$work/$1" --output-on-failure --no-tests=error --timeout 900 "${@:2}"; }

# uv's own -q would hide the compiler's errors too.
uv_build() { uv build -C build.tool-args=--quiet -C cmake.define.TFLITE_OPS_WERROR=ON "$@"; }

# The compiler is conda-forge's, since it builds against glibc 2.17 and Debian's against its own 2.36.
_make_wheel() {
  local arch=$1 out=$work/wheel-$1 platform=${1/x86_64/64}
  local sources=(cc cmake tflite_ops CMakeLists.txt pyproject.toml)
  [[ -e $out/done && -z $(find "${sources[@]}" -type f ! -name '*.pyc' -newer "$out/done") ]] && return
  need_tools
  need_conda "gcc-$arch" "gxx_impl_linux-$platform=14" "sysroot_linux-$platform=2.17"
  rm -rf "$out"
  # uv makes the sdist, and then the wheel from that.
  CXX=$work/conda/gcc-$arch/bin/$arch-conda-linux-gnu-g++ LDFLAGS="-static-libstdc++ -Wl,--gc-sections" \
    _PYTHON_HOST_PLATFORM=linux-$arch uv_build --out-dir "$out/plain" \
    -C cmake.define.CMAKE_SYSTEM_NAME=Linux -C "cmake.define.CMAKE_SYSTEM_PROCESSOR=$arch"
  # This compiler writes its own folder into the library's search path.
  "$work/tools/bin/wheel" unpack --dest "$out/unpacked" "$out"/plain/*.whl
  patchelf --remove-rpath "$out"/unpacked/*/tflite_ops/*.so
  "$work/tools/bin/wheel" pack --dest-dir "$out/plain" "$out"/unpacked/*
  auditwheel repair --wheel-dir "$out" "$out"/plain/*.whl
  touch "$out/done"
}
# wheel ARCH: prints the path of the manylinux wheel for x86_64 or aarch64.
wheel() {
  exclusively "wheel-$1" _make_wheel "$1" >&2
  ls "$work/wheel-$1"/*-py3-none-*manylinux_2_17_"$1"*.whl
}

# zig_wheel ZIG_TARGET PLATFORM_TAG: builds the wheel for Windows or macOS, and prints its path.
zig_wheel() {
  local out=$work/wheel-$1
  need_tools
  rm -rf "$out"
  ZIG_TARGET=$1 uv_build --wheel --out-dir "$out" -C "wheel.tags=py3-none-$2" >&2
  ls "$out"/*-py3-none-"$2".whl
}

# public_functions: what the C header declares, in a build without CUDA.
public_functions() { grep -oE '\btflite_(ops|plugin)_\w+\(' "$root/cc/api/tflite_ops.h" | tr -d '(' | grep -v cuda | sort -u; }

# enter NAME PYTHON_VERSION: activates the virtual environment of that name.
enter() {
  need_tools
  need_conda "python-$2" "python=$2"
  uv venv -q --allow-existing --python "$work/conda/python-$2/bin/python" "$work/venv/$1"
  source "$work/venv/$1/bin/activate"
}

# install_wheel EXTRAS PACKAGE...: into the active environment.
install_wheel() {
  local file
  file=$(wheel x86_64)
  uv pip install -q --reinstall-package tflite-ops "tflite-ops[$1] @ $file" "${@:2}"
}

# test_runtime NAME: the plain suite, without the reruns for each instruction set, in which the runtime plays no part.
test_runtime() { pytest -q "--runtime=$1" --ignore tests/test_isas.py; }

# run_main_job: with the active install, outside the checkout. The library must be small and export only its API.
run_main_job() (
  cd "$(mktemp -d)"
  tflite-ops run "$root/models/ink.tflite" "$root/models/page.jpg" -o out --overlay
  ls out/page_mask.png out/page_overlay.png

  library=$(python -c 'import tflite_ops; print(tflite_ops.library_path())')
  ls "$(dirname "$library")/py.typed"
  bytes=$(stat -c %s "$library")
  echo "$library has $bytes bytes"
  ((bytes < 3000000))
  [[ -z $(patchelf --print-rpath "$library") ]]
  diff <(nm -D --defined-only --format=just-symbols "$library" | sort) <(public_functions)
)

# Only pip is pointed at a CPU build of PyTorch; uv would fetch gigabytes of CUDA.
install_torch() {
  uv pip install -q pip
  pip install -q --no-compile torch==2.13.0
}
