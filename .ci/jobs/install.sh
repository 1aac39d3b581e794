# A wheel and an install from git each run the main job outside the checkout.
# The library is small and exports only its API.
source "$(dirname "$0")/../common.sh"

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

enter wheel 3.11
install_wheel ""
run_main_job

enter git 3.11
uv pip install -q pip
pip install -q --force-reinstall "git+file://$root"
run_main_job
