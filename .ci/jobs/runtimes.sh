# The plain suite on the other runtimes, and on the oldest and the newest Python.
source "$(dirname "$0")/../common.sh"

enter tflite-runtime 3.10
install_wheel test,tflite-runtime
test_runtime tflite_runtime

enter oldest-litert 3.13
install_wheel test ai-edge-litert==2.1.2
test_runtime litert
