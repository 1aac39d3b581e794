"""8-bit models against stock LiteRT and against our float files: python benchmarks/int8.py [NAME...]

A float model is quantized twice, which needs the int8 extra: for `mediapipe`, which stock LiteRT runs, and
for `plugin`, which this library runs. A model that is quantized already is the same file on both sides.
"""

import argparse
import logging
from pathlib import Path

from frames import MODELS
from harness import SHARED_MODELS, describe_machine, random_array, ready
from networks import enet

import tflite_ops
from tflite_ops.graph import read_model
from tflite_ops.runtime import interpreter_module
from tflite_ops.timing import time_interleaved

SOURCES = MODELS | {
    "enet": lambda: enet((360, 480)),
    "deeplab-uint8": (SHARED_MODELS / "zoo/deeplabv3_mnv2_dm05_pascal_quant.tflite").read_bytes,
}
DEFAULTS = ["enet", "hair", "deeplab-uint8", "selfie", "slimnet", "prisma", "unet-person", "deeplab", "unet"]


def files_for(source: bytes) -> dict[str, bytes]:
    image = read_model(source).main.inputs[0]
    if image.quantization:
        return {"stock": source, "ours": source}
    calibration = [random_array(image.shape, image.dtype)]
    stock, ours = (
        tflite_ops.convert(source, target=target, quantize="int8", calibration=calibration, min_agreement=0)
        for target in ("mediapipe", "plugin")
    )
    return {"stock": stock, "ours": ours, "float": source}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"a .tflite file, or one of {', '.join(SOURCES)}"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()
    # Agreement on noise says nothing.
    logging.getLogger("tflite_ops.convert").setLevel(logging.ERROR)
    stock_interpreter = interpreter_module("litert").Interpreter
    print(describe_machine())
    print(f"{'model':>20} threads  stock ms   ours ms  ratio  float ms  of float")
    for name in args.names or DEFAULTS:
        files = files_for(SOURCES.get(name, Path(name).read_bytes)())
        for threads in args.threads:
            contenders = {}
            for side, model in files.items():
                make = stock_interpreter if side == "stock" else tflite_ops.Interpreter
                contenders[side] = ready(make(model_content=model, num_threads=threads))
            stock, ours, *floats = (
                timing.median * 1e3 for timing in time_interleaved(contenders, args.seconds).values()
            )
            print(
                f"{name:>20} {threads:7} {stock:9.2f} {ours:9.2f} {stock / ours:5.2f}x",
                *(f"{time:9.2f} {ours / time:9.2f}" for time in floats),
            )


if __name__ == "__main__":
    main()
