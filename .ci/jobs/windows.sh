# The Windows wheel under wine, on LiteRT's Windows wheel: the main job, and the runtime, array and frame tests.
source "$(dirname "$0")/../common.sh"

need_apt wine wine64
# Later Pythons call a function that this wine lacks.
need_conda windows --platform win-64 python=3.11
system=$work/conda/windows
file=$(zig_wheel x86_64-windows win_amd64)
uv pip install -q --target "$system/Lib/site-packages" --python-version 3.11 --python-platform x86_64-pc-windows-msvc \
  --reinstall-package tflite-ops "tflite-ops[test] @ $file"

# Wine's own UCRT lacks functions that NumPy calls, so Python's copy of Microsoft's serves.
export WINEPREFIX=$work/wine WINEDEBUG=-all
winecfg -v win10
trap 'wineserver -k' EXIT
export WINEDLLOVERRIDES="ucrtbase=n;winedbg.exe=d"
# -P keeps the checkout's sources off the path. Under wine, Python cannot write to a file that it inherits.
windows_python() { wine "$system/python.exe" -P "$@" 2>&1 </dev/null | tr -d '\r'; }

out=$work/windows-out
rm -rf "$out"
windows_python -m tflite_ops.cli run models/ink.tflite models/page.jpg -o "${out#"$root"/}" --overlay
ls "$out/page_mask.png" "$out/page_overlay.png"

# Linux's own list of features says which instruction sets the library must find.
has() { for feature; do grep -qw "$feature" /proc/cpuinfo || return; done; }
expected=sse2
has avx2 fma && expected+=" avx2" && has avx512{f,bw,dq,vl} && expected+=" avx512" && has avx512_vnni && expected+=" avx512vnni"
windows_python -c 'from tflite_ops import native; print(*native.isas())' | grep -x "$expected"

windows_python -m pytest -q -p no:cacheprovider tests/test_{ops,layers,fusion,robustness,resizing,other_delegates}.py \
  tests/test_{compiled_model,second_try,arrays,array_properties,frame_ends,segmenter,run,demo}.py
