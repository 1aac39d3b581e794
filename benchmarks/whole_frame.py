"""A frame to a mask, against an OpenCV loop around stock LiteRT: python benchmarks/whole_frame.py [NAME...]

It needs opencv-python-headless and scikit-image.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.data
from harness import SHARED_MODELS, describe_machine
from networks import enet
from numpy.typing import NDArray

import tflite_ops
from tflite_ops.runtime import interpreter_module
from tflite_ops.timing import time_interleaved

ZOO = SHARED_MODELS / "zoo"
# Each model, and the mean and std that it takes.
MODELS: dict[str, tuple[Callable[[], bytes], float, float]] = {
    "hair": ((SHARED_MODELS / "hair_segmentation.tflite").read_bytes, 0, 1),
    "selfie": ((SHARED_MODELS / "selfie_segmentation.tflite").read_bytes, 0, 1),
    "enet": (partial(enet, (360, 480)), 0, 1),
    "deeplab": ((ZOO / "deeplabv3_257_mv_gpu.tflite").read_bytes, 0.5, 0.5),
    "selfie-landscape": ((SHARED_MODELS / "selfie_segmentation_landscape.tflite").read_bytes, 0, 1),
    "slimnet": ((ZOO / "slimnet_portrait.tflite").read_bytes, 0, 1),
    "prisma": ((ZOO / "prisma-net.tflite").read_bytes, 0, 1),
    "unet": ((ZOO / "unet_person_08.tflite").read_bytes, 0, 1),
    "deeplab-uint8": ((ZOO / "deeplabv3_mnv2_dm05_pascal_quant.tflite").read_bytes, 0.5, 0.5),
}
SIZES = ((640, 480), (1280, 720), (1920, 1080))
Frame = NDArray[np.uint8]


def opencv_loop(model: bytes, mean: float, std: float, threads: int) -> Callable[[Frame], NDArray[Any]]:
    """What a user would write by hand for one of these models."""
    interpreter = interpreter_module("litert").Interpreter(model_content=model, num_threads=threads)
    interpreter.allocate_tensors()
    [image] = interpreter.get_input_details()
    [result] = interpreter.get_output_details()
    _, height, width, _ = image["shape"]
    tensor = interpreter.tensor(image["index"])
    output = interpreter.tensor(result["index"])
    tensor()[...] = 0

    def segment(frame: Frame) -> NDArray[Any]:
        size = frame.shape[1::-1]
        small = cv2.resize(frame, (width, height))
        if image["dtype"] == np.uint8:
            tensor()[0] = small
        else:
            np.multiply(small, np.float32(1 / 255 / std), out=tensor()[0, ..., :3])
        if mean and image["dtype"] != np.uint8:
            np.subtract(tensor(), np.float32(mean / std), out=tensor())
        interpreter.invoke()
        scores = output().reshape(height, width, -1)
        if result["dtype"] == np.int64:
            return cv2.resize(scores.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST)
        if scores.shape[2] == 1:
            return cv2.resize(scores, size) > 0.5
        if scores.shape[2] == 2:
            return cv2.resize(scores[..., 1] - scores[..., 0], size) > 0
        return cv2.resize(scores, size).argmax(-1)

    return segment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"a .tflite file that takes 0..1, or one of {', '.join(MODELS)}",
    )
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=2)
    args = parser.parse_args()
    print(describe_machine())
    print(
        f"{'model':>16} {'threads':>7} {'frame':>9} {'OpenCV ms':>9} {'ours ms':>8} {'ratio':>6} {'agree':>7}"
    )
    for name in args.names or MODELS:
        read, mean, std = MODELS.get(name, (Path(name).read_bytes, 0, 1))
        model = read()
        for threads in args.threads:
            cv2.setNumThreads(threads)
            loop = opencv_loop(model, mean, std, threads)
            segmenter = tflite_ops.Segmenter(model, mean=mean, std=std, num_threads=threads)
            for size in SIZES:
                frame = cv2.resize(skimage.data.astronaut(), size, interpolation=cv2.INTER_CUBIC)
                contenders = {"loop": partial(loop, frame), "ours": partial(segmenter, frame)}
                theirs, ours = (t.median * 1e3 for t in time_interleaved(contenders, args.seconds).values())
                agreement = np.mean(loop(frame) == segmenter(frame).labels)
                print(
                    f"{name:>16} {threads:7} {size[0]:>4}x{size[1]:<4} {theirs:9.2f} {ours:8.2f} "
                    f"{theirs / ours:5.2f}x {agreement:7.2%}"
                )


if __name__ == "__main__":
    main()
