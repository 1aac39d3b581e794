# The plain suite on TensorFlow's interpreter, and all else that needs TensorFlow.
source "$(dirname "$0")/../common.sh"

enter tensorflow 3.11
install_wheel test,keras tf-keras
test_runtime tensorflow
pytest -q tests/with_keras tests/with_peers/test_tensorflow.py
