# Converted models in MediaPipe's own ImageSegmenter.
source "$(dirname "$0")/../common.sh"

# Its library and its OpenCV link these, even where nothing is drawn.
need_apt libegl1 libgl1 libgles2 libglib2.0-0
enter mediapipe 3.11
install_wheel test mediapipe
# With no network, since its wheel holds an address to send logs to.
unshare -n pytest -q tests/with_mediapipe
