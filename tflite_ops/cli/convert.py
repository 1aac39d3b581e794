"""Convert a PyTorch, Keras, ONNX or .tflite model, and check the result against it."""

import argparse
import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tflite_ops.cli.console import printable
from tflite_ops.cli.files import write_atomically
from tflite_ops.cli.pictures import Normalisation, find_pictures, load_picture, to_input
from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import random_inputs
from tflite_ops.convert.options import QUANTIZATIONS, TARGETS, Options, Samples
from tflite_ops.errors import ArgumentError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source", type=Path, help="a .pt2, .keras, .h5, .pb, .onnx or .tflite file, or a SavedModel"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, help="the .tflite file to write")
    parser.add_argument(
        "--target",
        choices=TARGETS,
        default="plugin",
        help="plugin (default) needs this library, mediapipe also runs on mobile GPUs, builtin runs anywhere",
    )
    parser.add_argument("--quantize", choices=QUANTIZATIONS, help="inputs and outputs stay float")
    parser.add_argument("--calibration", type=Path, metavar="FOLDER", help="typical pictures, for int8")
    parser.add_argument(
        "--check-on",
        type=Path,
        metavar="PICTURES",
        help="a picture or a folder on which to check the result too",
    )
    parser.add_argument("--resizable", action="store_true", help="leave the height and width open")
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
    group = parser.add_argument_group("TensorFlow sources")
    group.add_argument(
        "--input-names", type=_names, metavar="A,B", help="the tensors of a frozen graph to feed"
    )
    group.add_argument("--output-names", type=_names, metavar="A,B", help="the tensors or outputs to return")
    group.add_argument("--signature", metavar="NAME", help="the signature of a SavedModel")


def run(args: argparse.Namespace) -> None:
    from tflite_ops.convert import pipeline

    calibration = find_pictures([args.calibration]) if args.calibration else []
    checked = find_pictures([args.check_on]) if args.check_on else []
    _require_safe_output(args.output, [args.source, *calibration, *checked])
    normalisation = Normalisation.from_arguments(args)
    options = Options(
        example_inputs=args.input_shape and random_inputs((shape, np.float32) for shape in args.input_shape),
        target=args.target,
        quantize=args.quantize,
        calibration=_as_inputs(calibration, normalisation),
        check_on=_as_inputs(checked, normalisation),
        channels_last=args.channels_last,
        resizable=args.resizable,
        input_names=args.input_names,
        output_names=args.output_names,
        signature=args.signature,
    )
    with _progress(args.verbose), contextlib.redirect_stdout(sys.stderr):
        model = pipeline.run(args.source, options)
    write_atomically(args.output, model)
    print(printable(f"Wrote {args.output} ({len(model):,} bytes)"))


def _require_safe_output(output: Path, inputs: Sequence[Path]) -> None:
    if output.is_dir():
        raise ArgumentError(f"{output} is a folder; -o takes the name of the file to write")
    if not output.is_file():
        return
    if any(path.exists() and path.samefile(output) for path in inputs) or _is_part_of(inputs[0], output):
        raise ArgumentError(f"{output} is an input, which is never overwritten; give -o another name")


def _is_part_of(source: Path, file: Path) -> bool:
    """A SavedModel is a folder, and an ONNX model may name files that hold its weights."""
    if file.suffix == ".tflite":
        return False
    if source.suffix.lower() == ".onnx" and source.is_file():
        names = {os.fsencode(file.name), os.fsencode(file.resolve().name)}
        is_beside = file.resolve().is_relative_to(source.parent.resolve())
        return is_beside and any(name in source.read_bytes() for name in names)
    folder = source.parent if source.name == "saved_model.pb" else source
    return file.resolve().is_relative_to(folder.resolve())


def _as_inputs(pictures: Sequence[Path], normalisation: Normalisation) -> Samples | None:
    def read(examples: Arrays) -> Iterator[Arrays]:
        if len(examples) != 1:
            raise ArgumentError(f"the model has {len(examples)} inputs, and a picture fills only one")
        for path in pictures:
            yield (to_input(load_picture(path), examples[0].shape, normalisation),)

    return read if pictures else None


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(record.getMessage())


@contextlib.contextmanager
def _progress(verbose: bool) -> Iterator[None]:
    log, handler = logging.getLogger("tflite_ops.convert"), logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Printable())
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _shape(text: str) -> Sequence[int]:
    sizes = text.replace("x", ",").split(",")
    if not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of sizes such as 1,360,480,3")
    return [int(size) for size in sizes]
