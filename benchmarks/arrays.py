"""The array functions against PyTorch and Paddle, at one thread: python benchmarks/arrays.py

Needs torch and paddlepaddle. The peer's time is the best of PyTorch in both memory formats and Paddle.
All use plane indices; ours are int32, as Paddle's are, and PyTorch has only int64. The last column is the
gain of a copy that moves as many bytes, which is about the most that any code could gain.
"""

from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import numpy as np
import paddle
import torch
from harness import describe_machine, label, plain_copy, random_array

from tflite_ops import max_pool_with_argmax, max_unpool
from tflite_ops.timing import time_interleaved

Calls = dict[str, Callable[[], object]]

# Kernel, stride and padding, with channels-first shapes: a small, a medium and a large one, and then our
# worst, which are many small planes, and channels that do not fill the vectors.
IMAGES = [(1, 16, 32, 32), (1, 64, 90, 120), (2, 64, 360, 480)]
IMAGES += [(8, 512, 7, 7), (4, 256, 14, 14), (1, 128, 45, 61), (1, 20, 90, 120), (1, 3, 180, 240)]
CASES = {
    "2x2": ((2, 2, 0), IMAGES),
    "3x3 stride 2": ((3, 2, 1), IMAGES),
    "2x2x2": ((2, 2, 0), [(1, 16, 8, 16, 16), (1, 32, 16, 32, 48), (1, 32, 64, 96, 96)]),
}


def ours(x: Any, window: tuple[int, ...], layout: str) -> tuple[Callable[[], object], ...]:
    size = x.shape[2:]
    if layout == "channels_last":
        x = np.ascontiguousarray(np.moveaxis(x, 1, -1))
    values, indices = max_pool_with_argmax(x, *window, layout=layout, index="plane")
    return (
        lambda: max_pool_with_argmax(x, *window, layout=layout, index="plane"),
        lambda: max_unpool(values, indices, *window, layout=layout, index="plane", output_size=size),
    )


def peer(
    functional: Any, x: Any, window: tuple[int, ...], **want_indices: bool
) -> tuple[Callable[[], object], ...]:
    axes, size = x.ndim - 2, list(x.shape[2:])
    pool, unpool = (getattr(functional, f"max_{op}{axes}d") for op in ("pool", "unpool"))
    values, indices = pool(x, *window, **want_indices)
    return lambda: pool(x, *window, **want_indices), lambda: unpool(
        values, indices, *window, output_size=size
    )


def contenders(x: Any, window: tuple[int, ...]) -> dict[str, Calls]:
    tensor = torch.from_numpy(x)
    last = tensor.contiguous(memory_format=torch.channels_last if x.ndim == 4 else torch.channels_last_3d)
    values, indices = max_pool_with_argmax(x, *window, layout="channels_first")
    pairs = {
        "copy": (plain_copy(x.nbytes + values.nbytes + indices.nbytes),) * 2,
        "channels_last": ours(x, window, "channels_last"),
        "channels_first": ours(x, window, "channels_first"),
        "torch": peer(torch.nn.functional, tensor, window, return_indices=True),
        "torch last": peer(torch.nn.functional, last, window, return_indices=True),
        "paddle": peer(paddle.nn.functional, paddle.to_tensor(x), window, return_mask=True),
    }
    return {op: {name: pair[i] for name, pair in pairs.items()} for i, op in enumerate(("pool", "unpool"))}


def report_overhead() -> None:
    x = np.ones((1, 2, 2, 1), np.float32)
    values, indices = max_pool_with_argmax(x, 2)
    timings = time_interleaved(
        {"pool": lambda: max_pool_with_argmax(x, 2), "unpool": lambda: max_unpool(values, indices, 2)}
    )
    print(
        "a whole call on a 2x2 array:",
        *(f"{name} {timing.median * 1e6:.1f} us" for name, timing in timings.items()),
    )


def main() -> None:
    torch.set_num_threads(1)
    print(describe_machine(), f"torch {torch.__version__}, paddle {paddle.__version__}", sep="; ")
    print(
        f"{'window':>13} {'op':>7} {'shape':>15} {'best peer':>11} {'us':>8} {'ours: last':>11} {'first':>7}",
        "   copy",
    )
    ratios: list[float] = []
    limits = []
    for name, (window, shapes) in CASES.items():
        for shape in shapes:
            for op, calls in contenders(random_array(shape, "float32"), window).items():
                times = {who: timing.median for who, timing in time_interleaved(calls).items()}
                own = times.pop("channels_last"), times.pop("channels_first")
                copy = times.pop("copy")
                best = min(times, key=times.__getitem__)
                last, first = (times[best] / time for time in own)
                ratios += last, first
                limits.append(times[best] / copy)
                print(
                    f"{name:>13} {op:>7} {label(shape):>15} {best:>11} {times[best] * 1e6:8.0f}",
                    f"{last:10.2f}x {first:6.2f}x {limits[-1]:6.2f}x",
                )
    print(f"geometric mean {geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")
    print(f"geometric mean of the copy {geometric_mean(limits):.2f}x")
    report_overhead()


if __name__ == "__main__":
    main()
