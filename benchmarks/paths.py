"""Our own ops in the interpreter, against a copy that moves as many bytes: python benchmarks/paths.py"""

import math
from typing import Any

from harness import describe_machine, label, plain_copy, ready

import tflite_ops
from tflite_ops.runtime import groups
from tflite_ops.timing import time_interleaved

IMAGES = [(1, 128, 128, 32), (1, 360, 480, 64)]
VOLUMES = [(1, 16, 32, 32, 16), (1, 64, 96, 96, 32)]
OVERLAPPING = {"kernel": 3, "stride": 2, "padding": 1}

# Shapes, value type, index type and options.
PATHS: dict[str, tuple[list[Any], str, str, dict[str, Any]]] = {
    "window uint8": (IMAGES, "float32", "uint8", {}),
    "flat int32": (IMAGES, "float32", "int32", {"index": "image"}),
    "flat int64": (IMAGES, "float32", "int64", {"index": "image"}),
    "int8": ([(1, 256, 256, 16), *IMAGES], "int8", "uint8", {}),
    "int8 flat": (IMAGES, "int8", "int32", {"index": "image"}),
    "float16": (IMAGES, "float16", "uint8", {}),
    "3D": (VOLUMES, "float32", "uint8", {}),
    "3x3 stride 2": (IMAGES, "float32", "uint8", OVERLAPPING),
    "3x3 stride 2 int8": (IMAGES, "int8", "uint8", OVERLAPPING),
}


def main() -> None:
    print(describe_machine())
    print(
        f"{'path':>18} {'shape':>15} {'pool us':>9} {'unpool us':>9} {'copy us':>9} {'pair / 2 copies':>15}"
    )
    for name, (shapes, dtype, index_type, options) in PATHS.items():
        for shape in shapes:
            builder = tflite_ops.ModelBuilder()
            x = builder.input(shape, dtype)
            pair = builder.max_pool_with_argmax(x, index_type=index_type, **options)
            model = builder.build(builder.max_unpool(*pair, like=x, **options))
            interpreter = tflite_ops.Interpreter(model_content=model, fuse=False, num_threads=1)
            moved = sum(math.prod(tensor.shape) * tensor.dtype.itemsize for tensor in (x, *pair))
            timings = time_interleaved({"pair": ready(interpreter), "copy": plain_copy(moved)})
            both, copy = (timing.median * 1e6 for timing in timings.values())
            pool, unpool = (group.seconds for group in groups(interpreter))
            share = pool / (pool + unpool)
            print(
                f"{name:>18} {label(shape):>15} {both * share:9.0f} {both * (1 - share):9.0f} {copy:9.0f}",
                f"{both / copy / 2:14.2f}x",
            )


if __name__ == "__main__":
    main()
