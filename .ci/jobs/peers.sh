# The array functions against other systems' own pools and unpools.
source "$(dirname "$0")/../common.sh"

enter peers 3.11
install_torch
install_wheel test paddlepaddle "opencv-python-headless<5" onnx onnxruntime
pytest -q tests/with_peers --ignore tests/with_peers/test_tensorflow.py
