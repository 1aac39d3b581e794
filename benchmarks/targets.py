"""Times ENet as the converter writes it for each target, on one thread.

    python benchmarks/targets.py [--size 360 480] [--model FLOAT.tflite]

The `mediapipe` and `builtin` files run on stock LiteRT.
"""

import argparse
from pathlib import Path

from harness import describe_machine, ready
from networks import enet

import tflite_ops
from tflite_ops.runtime import interpreter_module
from tflite_ops.timing import time_interleaved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--size", type=int, nargs=2, default=(360, 480), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--model", type=Path, help="a float model to time in place of the seeded ENet")
    parser.add_argument("--seconds", type=float, default=5)
    args = parser.parse_args()

    source = args.model.read_bytes() if args.model else enet(args.size)
    stock = interpreter_module("litert").Interpreter
    files = {target: tflite_ops.convert(source, target=target) for target in ("mediapipe", "builtin")}
    calls = {name: ready(stock(model_content=model, num_threads=1)) for name, model in files.items()}
    timings = time_interleaved(calls, args.seconds)
    print(describe_machine())
    print(f"{'file':12} {'bytes':>10} {'best ms':>8} {'against mediapipe':>18}")
    for name, timing in timings.items():
        ratio = timing.best / timings["mediapipe"].best
        print(f"{name:12} {len(files[name]):10,} {timing.best * 1e3:8.2f} {ratio:18.3f}")


if __name__ == "__main__":
    main()
