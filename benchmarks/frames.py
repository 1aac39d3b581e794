"""Whole models against stock LiteRT's XNNPACK on the same file: python benchmarks/frames.py [NAME...]"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import SHARED_MODELS, describe_machine, random_array, ready
from mobile_networks import bisenet, erfnet, fast_scnn, fpn, linknet, lraspp, mobilenet_unet, unet
from networks import enet, segnet_basic, segnet_vgg

import tflite_ops
from tflite_ops.runtime import interpreter_module
from tflite_ops.timing import time_interleaved

MODELS: dict[str, Callable[[], bytes]] = {
    "hair": (SHARED_MODELS / "hair_segmentation.tflite").read_bytes,
    "enet": enet,
    "segnet-basic": segnet_basic,
    "segnet-vgg": segnet_vgg,
    "selfie": (SHARED_MODELS / "selfie_segmentation.tflite").read_bytes,
    "selfie-landscape": (SHARED_MODELS / "selfie_segmentation_landscape.tflite").read_bytes,
    "slimnet": (SHARED_MODELS / "zoo/slimnet_portrait.tflite").read_bytes,
    "prisma": (SHARED_MODELS / "zoo/prisma-net.tflite").read_bytes,
    "unet-person": (SHARED_MODELS / "zoo/unet_person_08.tflite").read_bytes,
    "deeplab": (SHARED_MODELS / "zoo/deeplabv3_257_mv_gpu.tflite").read_bytes,
    "unet": unet,
    # Other designs.
    "mobilenet-unet": mobilenet_unet,
    "lraspp": lraspp,
    "fast-scnn": fast_scnn,
    "bisenet": bisenet,
    "linknet": linknet,
    "erfnet": erfnet,
    "fpn": fpn,
    "unet-small": partial(unet, 64, (8, 16, 32)),
    # Other sizes, widths and batches.
    "enet-128": partial(enet, 128),
    "enet-wide": partial(enet, (256, 384), width=24, classes=19),
    "enet-narrow-batch": partial(enet, (192, 320), width=8, batch=3, classes=2),
    "enet-1024x2048": partial(enet, (1024, 2048), classes=19),
    "segnet-basic-narrow": partial(segnet_basic, (224, 224), width=32, batch=2),
    "segnet-basic-5x5": partial(segnet_basic, (160, 256), width=48, kernel=5),
    "segnet-vgg-narrow": partial(segnet_vgg, (224, 224), width=16),
}


def openvino_request(model: bytes, threads: int) -> Callable[[], object] | None:
    """OpenVINO's inference in float32, or None if it cannot read the file."""
    import openvino

    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        path.write_bytes(model)
        try:
            request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
        except RuntimeError:
            return None
    for tensor in request.input_tensors:
        tensor.data[...] = random_array(tensor.shape, tensor.data.dtype)
    return partial(request.infer, share_outputs=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"a .tflite file, or one of {', '.join(MODELS)}"
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--openvino", action="store_true", help="also time it, on the files that it reads")
    args = parser.parse_args()
    print(describe_machine())
    print(f"{'model':>20} {'threads':>7} {'stock ms':>9} {'unfused ms':>10} {'fused ms':>9} {'ratio':>6}")
    for name in args.names or MODELS:
        model = MODELS.get(name, Path(name).read_bytes)()
        for threads in args.threads:
            options = {"model_content": model, "num_threads": threads}
            contenders = {
                "stock": ready(interpreter_module("litert").Interpreter(**options)),
                "unfused": ready(tflite_ops.Interpreter(fuse=False, **options)),
                "fused": ready(tflite_ops.Interpreter(**options)),
            }
            if args.openvino and (request := openvino_request(model, threads)):
                contenders["openvino"] = request
            stock, unfused, fused, *peers = (
                timing.median * 1e3 for timing in time_interleaved(contenders, args.seconds).values()
            )
            print(
                f"{name:>20} {threads:7} {stock:9.2f} {unfused:10.2f} {fused:9.2f} {stock / fused:5.2f}x",
                *(f" OpenVINO {peer:.2f} ms, {peer / fused:.2f}x" for peer in peers),
            )


if __name__ == "__main__":
    main()
