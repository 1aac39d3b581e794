"""Convert a PyTorch, Keras, ONNX or .tflite model, and check the result against it."""

import argparse
import contextlib
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tflite_ops.cli.colours import add_colour_arguments, normalization_from
from tflite_ops.cli.console import printable
from tflite_ops.cli.files import protect, write_atomically
from tflite_ops.convert.base import Arrays
from tflite_ops.convert.frontends import random_inputs
from tflite_ops.convert.options import (
    INPUT_TYPES,
    MIN_AGREEMENT,
    OUTPUT_TYPES,
    QUANTIZATIONS,
    TARGETS,
    Options,
    Samples,
)
from tflite_ops.errors import ArgumentError
from tflite_ops.media.folders import find_pictures
from tflite_ops.media.pictures import load_picture
from tflite_ops.metadata import Normalization
from tflite_ops.metadata.normalization import WHITE
from tflite_ops.segmenter import to_input


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="a .pt2, .keras, .h5, .pb, .onnx or .tflite file, or a SavedModel")
    add("-o", "--output", type=Path, required=True, help="the .tflite file to write")
    add(
        "--target",
        choices=TARGETS,
        default="plugin",
        help="plugin (default) needs this library, mediapipe also runs on mobile GPUs, builtin runs anywhere",
    )
    add("--check-on", type=Path, metavar="PICTURES", help="a picture or a folder to check the result on too")
    add("-v", "--verbose", action="store_true", help="show the frameworks' own logs")

    add = parser.add_argument_group("inputs and outputs").add_argument
    add(
        "--input-shape",
        type=_shape,
        action="append",
        metavar="1,H,W,C",
        help="the shape of the example input, in the source's layout; once for each input",
    )
    add("--resizable", action="store_true", help="leave the height and width open")
    add("--channels-last", action="store_true", help="make a channels-first source's ends channels-last")
    add("--input-type", choices=INPUT_TYPES, help="uint8 takes raw levels, and int8 quantized values")
    add("--output-type", choices=OUTPUT_TYPES, help="labels gives the argmax, and int8 quantized values")
    add("--labels", metavar="A,B|FILE", help="the classes' names, or a file with one a line")
    add_colour_arguments(parser)

    add = parser.add_argument_group("quantization").add_argument
    add("--quantize", choices=QUANTIZATIONS, help="int8 throughout, or float16 weights")
    add("--calibration", type=Path, metavar="FOLDER", help="typical pictures, for int8")
    add(
        "--min-agreement",
        type=float,
        default=MIN_AGREEMENT,
        metavar="SHARE",
        help="refuse a result that agrees less with the float model (default: %(default)s)",
    )
    add(
        "--keep-float",
        type=_names,
        action="extend",
        default=[],
        metavar="A,B",
        help="layers to leave in float",
    )

    add = parser.add_argument_group("TensorFlow sources").add_argument
    add("--input-names", type=_names, metavar="A,B", help="the tensors of a frozen graph to feed")
    add("--output-names", type=_names, metavar="A,B", help="the tensors or outputs to return")
    add("--signature", metavar="NAME", help="the signature of a SavedModel")


def run(args: argparse.Namespace) -> None:
    from tflite_ops.convert import pipeline

    calibration = find_pictures([args.calibration]) if args.calibration else []
    checked = find_pictures([args.check_on]) if args.check_on else []
    labels_file = Path(args.labels) if args.labels and "," not in args.labels else None
    _require_safe_output(args.output, [args.source, *calibration, *checked, *filter(None, [labels_file])])
    options = Options(
        example_inputs=args.input_shape and random_inputs((shape, np.float32) for shape in args.input_shape),
        target=args.target,
        quantize=args.quantize,
        calibration=_as_inputs(calibration),
        calibrates_on_pictures=bool(calibration),
        check_on=_as_inputs(checked),
        channels_last=args.channels_last,
        resizable=args.resizable,
        normalization=normalization_from(args),
        labels=_class_names(labels_file) if labels_file else args.labels and _names(args.labels),
        input_type=args.input_type,
        output_type=args.output_type,
        min_agreement=args.min_agreement,
        keep_float=args.keep_float,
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
    parts = [output] if output.is_file() and _is_part_of(inputs[0], output) else []
    protect([*inputs, *parts], [output])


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


def _as_inputs(pictures: Sequence[Path]) -> Samples | None:
    def read(examples: Arrays, normalization: Normalization) -> Iterator[Arrays]:
        if len(examples) != 1:
            raise ArgumentError(f"the model has {len(examples)} inputs, and a picture fills only one")
        if examples[0].dtype.kind != "f":
            # An integer input takes raw levels.
            normalization = Normalization(std=(1 / WHITE,), bgr=normalization.bgr)
        # Every command imports this module, and only this needs a bar.
        from tqdm import tqdm

        for path in tqdm(pictures, "Reading pictures", leave=False, unit="picture", disable=None):
            x = to_input(load_picture(path), examples[0].shape, normalization)
            yield (x if examples[0].dtype.kind == "f" else np.rint(x),)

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


def _class_names(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig").rstrip().splitlines()
    except UnicodeDecodeError:
        raise ArgumentError(f"{path} is not UTF-8 text, with a class's name on each line") from None


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _shape(text: str) -> Sequence[int]:
    sizes = text.replace("x", ",").split(",")
    if not all(size.strip().isdecimal() and int(size) for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of sizes such as 1,360,480,3")
    return [int(size) for size in sizes]
