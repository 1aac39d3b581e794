"""A 2x2 pool and unpool against stock LiteRT's XNNPACK, at one thread: python benchmarks/pair.py"""

import math
from statistics import geometric_mean

from harness import describe_machine, label, plain_copy, ready

import tflite_ops
from tflite_ops.runtime import interpreter_module
from tflite_ops.timing import time_interleaved

SHAPES = [
    (1, 256, 256, 3),
    (1, 512, 512, 4),
    (1, 256, 256, 8),
    (1, 180, 240, 13),
    (1, 256, 256, 16),
    (1, 128, 128, 32),
    (1, 64, 64, 64),
    (2, 44, 60, 100),
    (1, 32, 32, 128),
    (1, 44, 60, 256),
    (1, 22, 30, 512),
    (1, 180, 240, 64),
    (1, 2160, 3840, 3),
    (1, 1024, 1024, 16),
    (1, 360, 480, 64),
    (4, 180, 240, 128),
    (8, 44, 60, 512),
]


def main() -> None:
    print(describe_machine())
    print(
        "ops: each op on its own, as through the resolver. fused: the default. copy: one copy of the input."
    )
    print(
        f"{'shape':>16} {'MB':>6} {'stock us':>9} {'ops us':>9} {'fused us':>9} {'copy us':>9}",
        f"{'ops':>6} {'fused':>6}",
    )
    ratios: dict[str, list[tuple[float, float]]] = {"up to 4 MB": [], "over 32 MB": []}
    for shape in SHAPES:
        builder = tflite_ops.ModelBuilder()
        model = builder.build(
            builder.max_unpooling_2d(*builder.max_pooling_with_argmax_2d(builder.input(shape)))
        )
        size = 4 * math.prod(shape)
        timings = time_interleaved(
            {
                "stock": ready(interpreter_module("litert").Interpreter(model_content=model, num_threads=1)),
                "ops": ready(tflite_ops.Interpreter(model_content=model, fuse=False, num_threads=1)),
                "fused": ready(tflite_ops.Interpreter(model_content=model, num_threads=1)),
                "copy": plain_copy(2 * size),
            }
        )
        stock, ops, fused, copy = (timing.median * 1e6 for timing in timings.values())
        print(
            f"{label(shape):>16} {size / 2**20:6.1f} {stock:9.0f} {ops:9.0f} {fused:9.0f} {copy:9.0f}",
            f"{stock / ops:5.2f}x {stock / fused:5.2f}x",
        )
        if not 4 << 20 < size <= 32 << 20:
            ratios["up to 4 MB" if size <= 4 << 20 else "over 32 MB"].append((stock / ops, stock / fused))
    for name, pairs in ratios.items():
        ops, fused = map(geometric_mean, zip(*pairs, strict=True))
        print(f"geometric mean {name}: ops {ops:.2f}x, fused {fused:.2f}x")


if __name__ == "__main__":
    main()
