# The wheel for ARM Macs links, and exports only the API. Nothing here can run it.
source "$(dirname "$0")/../common.sh"

need_apt llvm
file=$(zig_wheel aarch64-macos.12.0 macosx_12_0_arm64)
folder=$(dirname "$file")
python3 -m zipfile -e "$file" "$folder"
exports() { llvm-nm --extern-only --defined-only --format=just-symbols "$folder/tflite_ops/$1" | cut -c 2- | sort; }
# Zig's linker ignores the list of exports, and adds its own C++ library's new and delete.
diff <(exports libtflite_ops.dylib | grep -vE '^_(Z(nw|na|dl|da)|_dso_handle|mh_dylib_header)') <(public_functions)
exports libLiteRtGpuAccelerator.dylib | grep -x LiteRtAcceleratorImpl

# An Intel Mac has the kernels that the Windows job builds. Only these sources are its own.
for source in cc/base/{cpu,platform}.cc; do
  uv tool run -q --from "ziglang>=0.17,<0.18" python -m ziglang c++ -target x86_64-macos.12.0 -std=c++20 -Icc \
    -O2 -Wall -Wextra -Werror -c "$source" -o "$folder/intel.o"
done
