"""Convert a PyTorch, Keras, ONNX or .tflite model, and check the result against it."""

import argparse
import contextlib
import logging
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

import numpy as np
from tqdm import tqdm

from tflite_ops.cli.console import printable, quiet_stderr
from tflite_ops.cli.files import write_atomically
from tflite_ops.cli.pictures import Normalisation, find_pictures, load_picture, to_input
from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import random_inputs
from tflite_ops.errors import ArgumentError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, help="a .pt2, .keras, .h5, .onnx or .tflite file")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the .tflite file to write")
    parser.add_argument(
        "--target",
        choices=("plugin", "mediapipe", "builtin"),
        default="plugin",
        help="plugin (default) needs this library, mediapipe also runs on mobile GPUs, builtin runs anywhere",
    )
    parser.add_argument("--quantize", choices=("int8", "float16"), help="inputs and outputs stay float")
    parser.add_argument("--calibration", type=Path, metavar="FOLDER", help="typical pictures, for int8")
    parser.add_argument(
        "--channels-last",
        action="store_true",
        help="make a channels-first source take and return channels-last",
    )
    parser.add_argument(
        "--input-shape",
        type=_shape,
        action="append",
        metavar="1,H,W,C",
        help="the shape of the example input, in the source's layout; once for each input",
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="show the frameworks' own logs")
    Normalisation.add_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from tflite_ops.convert import pipeline

    if args.output.is_dir():
        raise ArgumentError(f"{args.output} is a folder; -o takes the name of the file to write")
    pictures = find_pictures([args.calibration]) if args.calibration else []
    normalisation = Normalisation.from_arguments(args)
    examples = args.input_shape and random_inputs((shape, np.float32) for shape in args.input_shape)
    with (
        quiet_stderr(not args.verbose) as console,
        _progress_on(console),
        contextlib.redirect_stdout(sys.stderr),
    ):

        def calibration(inputs: Arrays) -> Iterator[Arrays]:
            if len(inputs) != 1:
                raise ArgumentError(f"the model has {len(inputs)} inputs, and a picture fills only one")
            for path in tqdm(
                pictures, "Calibrating", leave=False, file=console, unit="picture", disable=None
            ):
                yield (to_input(load_picture(path), inputs[0].shape, normalisation),)

        samples = calibration if pictures else None
        model = pipeline.run(args.source, examples, args.target, args.quantize, samples, args.channels_last)
    write_atomically(args.output, model)
    print(printable(f"Wrote {args.output} ({len(model):,} bytes)"))


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


@contextlib.contextmanager
def _progress_on(console: TextIO) -> Iterator[None]:
    log, handler = logging.getLogger("tflite_ops.convert"), logging.StreamHandler(console)
    handler.setFormatter(_Printable())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def _shape(text: str) -> Sequence[int]:
    sizes = text.replace("x", ",").split(",")
    if not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of sizes such as 1,360,480,3")
    return [int(size) for size in sizes]
