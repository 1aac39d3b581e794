# What the two ARM jobs share.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# test_kernels ARCH: the C++ tests under qemu, which cannot start threads in a forked child.
test_kernels() {
  build_tests "$1" --toolchain "cmake/$1.cmake"
  run_ctest "$1" -E fork
}

# unpack_debian ROOT DEBIAN_ARCH PACKAGE...: with all that they depend on, and without touching this system's apt.
unpack_debian() {
  local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::State=$1/apt"
    -o "Dir::State::status=$1/apt/status" -o "Dir::Cache=$1/apt" -o APT::Sandbox::User=root)
  rm -rf "$1"
  mkdir -p "$1"/apt/{lists,archives}/partial "$1/proc"
  touch "$1/apt/status"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "${@:3}"
  find "$1/apt/archives" -name '*.deb' -exec dpkg-deb -x {} "$1" \;
  # The runtimes crash unless this file describes an ARM processor.
  printf 'processor\t: %d\nFeatures\t: %s\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n' \
    0 "$features" 1 "$features" >"$1/proc/cpuinfo"
}

# test_models ROOT QEMU...: runs models in the Python of ROOT, whose packages are in ROOT/site.
test_models() {
  enter "$(basename "$1")" 3.11
  install_wheel test
  ARM_PYTHON="${*:2} -L $1 -E PYTHONPATH=$1/site $1/usr/bin/python3" pytest -q tests/with_arm
}
