"""What the benchmarks share."""

import os
import platform
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from tflite_ops import native

ROOT = Path(__file__).resolve().parents[1]
SHARED_MODELS = ROOT.parent / "shared" / "models"

# The test networks are the benchmarks' too.
sys.path.append(str(ROOT / "tests"))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    isa = os.environ.get("TFLITE_OPS_ISA") or native.isas()[-1]
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {isa} kernels"


def random_array(shape: Iterable[int], dtype: Any) -> Any:
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return random.random(tuple(shape), np.float32).astype(dtype)
    return random.integers(0, 127, tuple(shape), dtype)


def ready(interpreter: Any) -> Callable[[], object]:
    """Gives an interpreter random inputs, and returns its `invoke`."""
    interpreter.allocate_tensors()
    for tensor in interpreter.get_input_details():
        interpreter.set_tensor(tensor["index"], random_array(tensor["shape"], tensor["dtype"]))
    invoke: Callable[[], object] = interpreter.invoke
    return invoke


def plain_copy(moved_bytes: int) -> Callable[[], object]:
    """A copy that reads and writes `moved_bytes` in all."""
    source, target = np.ones(moved_bytes // 2, np.uint8), np.ones(moved_bytes // 2, np.uint8)
    return lambda: np.copyto(target, source)


def label(shape: Iterable[int]) -> str:
    return "x".join(map(str, shape))
