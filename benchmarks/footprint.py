"""Load time and peak memory against stock LiteRT, each in a new process.

    python benchmarks/footprint.py [NAME or FILE...]

Load time runs from the file's path to allocated tensors. Memory is what that and two frames add to the
process's peak. The hair model is also resized to ten times its pixels, to show how both costs grow.
"""

import multiprocessing
import re
import sys
import tempfile
import time
from pathlib import Path

from frames import MODELS
from harness import describe_machine, ready

import tflite_ops
from tflite_ops.runtime import interpreter_module

CASES = [
    ("hair", None),
    ("hair", (1, 1280, 2048, 4)),
    ("enet", None),
    ("enet-1024x2048", None),
    ("segnet-basic", None),
    ("segnet-vgg", None),
    ("selfie", None),
]


def megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def measure(path: str, shape: tuple[int, ...] | None, ours: bool) -> tuple[float, float, float]:
    """Milliseconds to load, megabytes, and milliseconds for a frame."""
    make = tflite_ops.Interpreter if ours else interpreter_module("litert").Interpreter
    interpreter_module("litert")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = megabytes("VmRSS"), time.perf_counter()
    interpreter = make(model_path=path, num_threads=1)
    if shape:
        interpreter.resize_tensor_input(interpreter.get_input_details()[0]["index"], shape)
    interpreter.allocate_tensors()
    load = time.perf_counter() - start
    invoke = ready(interpreter)
    invoke()
    start = time.perf_counter()
    invoke()
    return load * 1e3, megabytes("VmHWM") - before, (time.perf_counter() - start) * 1e3


def main() -> None:
    print(describe_machine(), "best of 3, as stock / ours", sep="; ")
    print(f"{'model':>24} {'load ms':>17} {'peak MB':>17} {'frame ms':>17}")
    with (
        tempfile.NamedTemporaryFile() as file,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for name, shape in [(name, None) for name in sys.argv[1:]] or CASES:
            Path(file.name).write_bytes(MODELS.get(name, Path(name).read_bytes)())
            runs = [pool.apply(measure, (file.name, shape, ours)) for ours in (False, True) * 3]
            stock, ours = (map(min, zip(*runs[side::2], strict=True)) for side in (0, 1))
            title = f"{name} at {shape[1]}x{shape[2]}" if shape else Path(name).stem
            print(f"{title:>24}", *(f"{a:8.1f} /{b:7.1f}" for a, b in zip(stock, ours, strict=True)))


if __name__ == "__main__":
    main()
