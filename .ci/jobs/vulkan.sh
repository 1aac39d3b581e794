# Converted models on LiteRT's GPU accelerator. Debian's lavapipe is too old for it.
source "$(dirname "$0")/../common.sh"

need_conda vulkan mesa-lavapipe libvulkan-loader
enter vulkan 3.11
install_wheel test
VK_ICD_FILENAMES=$work/conda/vulkan/share/vulkan/icd.d/lvp_icd.x86_64.json LD_LIBRARY_PATH=$work/conda/vulkan/lib \
  pytest -q tests/with_vulkan | tee "$work/vulkan.txt"
# The tests skip where there is no device, but here there must be one.
! grep skipped "$work/vulkan.txt"
