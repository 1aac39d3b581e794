"""Writes what torch.onnx.export makes of the test modules into build/onnx, for test_exports.py.

onnx2tf and litert-torch cannot share an environment. Run this in one with torch and onnxscript:

    PYTHONPATH=tests python tests/with_onnx/export_from_torch.py
"""

from pathlib import Path

import numpy as np
import torch
from torch_cases import CASES, case, outputs_of
from torch_networks import NETWORKS, seeded
from torch_resizable import ANY_SIZES, EXAMPLE, with_computed_sizes, with_unpools
from torch_sweep import SHAPES, sweep

FOLDER = Path(__file__).resolve().parents[2] / "build" / "onnx"


def save(name, module, inputs, **options):
    torch.onnx.export(module, inputs, FOLDER / f"{name}.onnx", verbose=False, **options)


def save_resizable(name, module, **options):
    """With PyTorch's own results at several sizes."""
    save(name, module, (torch.rand(EXAMPLE),), **options)
    for height, width in ANY_SIZES:
        x = torch.randn(1, 3, height, width)
        np.savez(FOLDER / f"{name}_{height}x{width}.npz", x, *outputs_of(module, (x,)))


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
    save("sweep", sweep(2, for_onnx=True), (torch.rand(SHAPES[2]),))
    save_resizable("unpools_fixed", with_unpools())
    height_and_width = [dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)]
    save_resizable("unpools_open", with_unpools().networks["segnet"], dynamic_shapes=height_and_width)
    save_resizable("computed_open", with_computed_sizes(), dynamic_shapes=height_and_width)


if __name__ == "__main__":
    main()
