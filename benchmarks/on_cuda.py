"""Times the array functions on a CUDA device, beside PyTorch's and a device copy of the bytes that ours move.

    python benchmarks/on_cuda.py [--megabytes 40 160]

A time is that of a whole call from Python, with its allocation, in a run of calls that ends in a wait for the
device. Both sides use PyTorch's indices: int64, counted over the plane.
"""

import argparse
import itertools
import math
import statistics

import torch
from harness import label

import tflite_ops
from tflite_ops.timing import time_interleaved

CALLS_PER_RUN = 20
CHANNELS = 64
# By the number of spatial axes: the input's size, and PyTorch's pool and unpool.
PROBLEMS = {
    2: ((128, 128), torch.nn.functional.max_pool2d, torch.nn.functional.max_unpool2d),
    3: ((16, 32, 32), torch.nn.functional.max_pool3d, torch.nn.functional.max_unpool3d),
}


def run_of(call):
    def run():
        for _ in range(CALLS_PER_RUN):
            call()
        torch.cuda.synchronize()

    return run


def measure(ours, theirs, arrays, seconds):
    """Microseconds per call: ours, PyTorch's, and a copy that reads and writes as much as `arrays` hold."""
    source = arrays[0].new_ones(sum(array.nbytes for array in arrays) // 2, dtype=torch.uint8)
    target = torch.empty_like(source)
    calls = {"ours": ours, "torch": theirs, "copy": lambda: target.copy_(source)}
    timings = time_interleaved({name: run_of(call) for name, call in calls.items()}, seconds)
    return [timing.median / CALLS_PER_RUN * 1e6 for timing in timings.values()]


def compare(op, axes, layout, dtype, megabytes, seconds):
    """Returns the full tensor's shape and the times, for the least batch whose output has `megabytes`."""
    size, torch_pool, torch_unpool = PROBLEMS[axes]
    image_bytes = CHANNELS * math.prod(size) * dtype.itemsize // (2**axes if op == "pool" else 1)
    batch, last = math.ceil(megabytes * 1e6 / image_bytes), layout == "channels_last"
    x = torch.randn(
        (batch, *size, CHANNELS) if last else (batch, CHANNELS, *size), dtype=dtype, device="cuda"
    )

    def for_torch(array):
        """The same memory, with the channels' axis second."""
        return array.movedim(-1, 1) if last else array

    window = {"kernel_size": 2, "layout": layout, "index": "plane"}
    values, indices = tflite_ops.max_pool_with_argmax(x, **window, index_dtype="int64")
    their_x, their_values, their_indices = map(for_torch, (x, values, indices))
    ours, theirs = {
        "pool": (
            lambda: tflite_ops.max_pool_with_argmax(x, **window, index_dtype="int64"),
            lambda: torch_pool(their_x, 2, return_indices=True),
        ),
        "unpool": (
            lambda: (tflite_ops.max_unpool(values, indices, **window),),
            lambda: (torch_unpool(their_values, their_indices, 2),),
        ),
    }[op]
    if not all(map(torch.equal, map(for_torch, ours()), theirs())):
        raise SystemExit(f"the {op} of {label(x.shape)} differs from PyTorch's")
    return x.shape, measure(ours, theirs, (x, values, indices), seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--megabytes", type=float, nargs="+", default=(40, 160), help="the outputs' sizes")
    parser.add_argument("--seconds", type=float, default=1, help="for each row")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        raise SystemExit("PyTorch finds no CUDA device")
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}; medians in microseconds")
    for op in ("unpool", "pool"):
        print(f"\n| {op} | Layout | Type | Ours | PyTorch | Copy | Gain |\n|---|---|---|---|---|---|---|")
        gains = []
        for axes, layout, dtype, megabytes in itertools.product(
            PROBLEMS, ("channels_last", "channels_first"), ("float32", "float16"), arguments.megabytes
        ):
            shape, (ours, theirs, copy) = compare(
                op, axes, layout, getattr(torch, dtype), megabytes, arguments.seconds
            )
            gains.append(theirs / ours)
            times = f"{ours:.0f} | {theirs:.0f} | {copy:.0f}"
            print(f"| {label(shape)} | {layout} | {dtype} | {times} | {gains[-1]:.2f}x |")
        print(f"\nGeometric mean of the {op}'s gains: {statistics.geometric_mean(gains):.2f}x")


if __name__ == "__main__":
    main()
