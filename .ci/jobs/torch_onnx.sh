# The PyTorch and ONNX front ends, and int8. The ONNX tests read files that PyTorch exports.
source "$(dirname "$0")/../common.sh"

enter torch 3.11
install_torch
install_wheel test,torch,int8 onnx onnxscript onnxruntime
pytest -q tests/with_torch tests/with_quantizer
PYTHONPATH=tests python tests/with_onnx/export_from_torch.py

enter onnx 3.12
install_wheel test,onnx,int8
pytest -q tests/with_onnx
