# C and C++ programs against the wheel, and CompiledModel, on the oldest LiteRT that takes us and on the newest.
source "$(dirname "$0")/../common.sh"

enter oldest-compiled-model 3.11
install_wheel test "ai-edge-litert==2.3.*"
pytest -q tests/test_compiled_model.py tests/with_c/test_example.py

enter from-c 3.11
install_wheel test
pytest -q tests/with_c
