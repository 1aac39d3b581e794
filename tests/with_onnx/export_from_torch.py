"""Writes what torch.onnx.export makes of the test modules into build/onnx, for test_exports.py.

onnx2tf and litert-torch cannot share an environment. Run this in one with torch and onnxscript:

    PYTHONPATH=tests python tests/with_onnx/export_from_torch.py
"""

from pathlib import Path

import torch
from torch_cases import CASES, case
from torch_networks import NETWORKS, seeded

FOLDER = Path(__file__).resolve().parents[2] / "build" / "onnx"


def save(name, module, inputs, **options):
    torch.onnx.export(module, inputs, FOLDER / f"{name}.onnx", verbose=False, **options)


def main():
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, (make, shape) in NETWORKS.items():
        network, x = seeded(make, shape)
        save(name, network, (x,))
    for name in CASES:
        save(f"case_{name}", *case(name)[:2])
    network, x = seeded(*NETWORKS["segnet_1d"])
    save("open_batch", network, (x,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    save("unoptimized", network, (x,), optimize=False)


if __name__ == "__main__":
    main()
