# The plain suite on the other runtimes and Pythons. readme and tensorflow cover Python 3.11.
source "$(dirname "$0")/../common.sh"

enter tflite-runtime 3.10
install_wheel test,tflite-runtime
pytest -q --runtime=tflite_runtime

enter oldest-litert 3.12
install_wheel test ai-edge-litert==2.1.2
pytest -q

enter newest-python 3.13
install_wheel test
pytest -q
