# The wheels for both kinds of Mac link, and export only the API. Nothing here can run them.
source "$(dirname "$0")/../common.sh"

need_apt llvm
for target in aarch64-macos.12.0:macosx_12_0_arm64 x86_64-macos.12.0:macosx_12_0_x86_64; do
  file=$(zig_wheel "${target%:*}" "${target#*:}")
  folder=$(dirname "$file")
  python3 -m zipfile -e "$file" "$folder"
  exports() { llvm-nm --extern-only --defined-only --format=just-symbols "$folder/tflite_ops/$1" | cut -c 2- | sort; }
  # Zig's linker ignores the list of exports, and adds its own C++ library's new and delete.
  diff <(exports libtflite_ops.dylib | grep -vE '^_(Z(nw|na|dl|da)|_dso_handle|mh_dylib_header)') <(public_functions)
  exports libLiteRtGpuAccelerator.dylib | grep -x LiteRtAcceleratorImpl
done
