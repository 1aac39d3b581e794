"""Segment pictures, and write a mask for each at its own size."""

import argparse
import colorsys
import io
import os
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from tflite_ops.cli.console import error_line, printable, quiet_stderr
from tflite_ops.cli.files import write_atomically
from tflite_ops.cli.loading import (
    add_model_arguments,
    blaming,
    height_and_width,
    open_interpreter,
    read_model_file,
)
from tflite_ops.cli.pictures import SUFFIXES, Normalisation, find_pictures, load_picture
from tflite_ops.cli.segmenter import Labels, Segmenter
from tflite_ops.errors import ArgumentError

# Class 0 is black. Steps of the golden ratio keep the other hues apart.
_COLOURS = np.array(
    [(0, 0, 0)] + [colorsys.hsv_to_rgb((0.9 + 0.618 * n) % 1, 1, 255) for n in range(255)]
).astype(np.uint8)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser, threads=min(os.cpu_count() or 1, 4))
    parser.add_argument(
        "images", type=Path, nargs="+", metavar="IMAGE", help="a picture, or a folder of them"
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        help="a folder for NAME_mask.png, or a .png file for one picture",
    )
    parser.add_argument(
        "--overlay", action="store_true", help="also write NAME_overlay.png, the tinted picture"
    )
    parser.add_argument(
        "--size", type=height_and_width, metavar="HxW", help="resize the model's input to this"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        help="for a one-channel output (default: 0.5 for probabilities, 0 for logits)",
    )
    parser.add_argument(
        "--result", type=int, default=0, metavar="N", help="which output to read (default: 0)"
    )
    Normalisation.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    content = read_model_file(args.model)
    normalisation = Normalisation.from_arguments(args)
    targets = _targets(find_pictures(args.images), args.out, args.overlay)
    _protect([args.model, *targets], [path for paths in targets.values() for path in paths])
    failures = 0
    with quiet_stderr(not args.verbose) as console:
        with blaming(args.model):
            interpreter = open_interpreter(content, args)
            segment = Segmenter(interpreter, normalisation, args.size, args.threshold, args.result)
        # None shows the bar on a terminal only.
        for path in tqdm(targets, unit="picture", file=console, disable=len(targets) == 1 or None):
            try:
                picture = load_picture(path)
            except ArgumentError as error:
                tqdm.write(error_line(error), console)
                failures += 1
                continue
            with blaming(args.model):
                labels = segment(picture)
            files = [_png(_mask(labels))] + ([_png(_overlay(picture, labels))] if args.overlay else [])
            for target, data in zip(targets[path], files, strict=True):
                write_atomically(target, data)
    if written := len(targets) - failures:
        summary = (
            ", ".join(map(str, targets[path])) if len(targets) == 1 else f"{written} masks to {args.out}"
        )
        print(printable(f"wrote {summary}"))
    return 1 if failures else 0


def _targets(pictures: list[Path], out: Path, overlay: bool) -> dict[Path, list[Path]]:
    """The mask's path for each picture, then the overlay's."""
    kinds = ["mask", "overlay"] if overlay else ["mask"]
    if out.suffix.lower() in SUFFIXES and not out.is_dir():
        if len(pictures) > 1:
            raise ArgumentError(
                f"{out} names one file, but there are {len(pictures)} pictures: give a folder"
            )
        if out.suffix.lower() != ".png":
            raise ArgumentError(f"{out}: masks are written as .png, which keeps every label exact")
        return {pictures[0]: [out, out.with_name(f"{out.stem}_overlay.png")][: len(kinds)]}
    if out.exists() and not out.is_dir():
        raise ArgumentError(f"{out} is neither a folder nor a .png file")
    # Names are compared without case, as some file systems do.
    stems = Counter(path.stem.casefold() for path in pictures)
    names = {path: path.stem if stems[path.stem.casefold()] == 1 else path.name for path in pictures}
    owners: dict[str, Path] = {}
    for path, name in names.items():
        if (owner := owners.setdefault(name.casefold(), path)) != path:
            raise ArgumentError(f"{owner} and {path} would both write {name}_mask.png: run them separately")
    return {path: [out / f"{name}_{kind}.png" for kind in kinds] for path, name in names.items()}


def _protect(inputs: list[Path], outputs: list[Path]) -> None:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    taken = {identity(path) for path in inputs if path.exists()}
    for path in outputs:
        if path.exists() and identity(path) in taken:
            raise ArgumentError(f"{path} is an input and would be overwritten: choose another -o")


def _mask(labels: Labels) -> Image.Image:
    """Black and white for two classes. Otherwise each pixel is its class, with a palette if they fit."""
    if labels.classes > len(_COLOURS):
        return Image.fromarray(labels.values)
    if labels.classes == 2:
        return Image.fromarray(labels.values.astype(np.uint8) * 255)
    mask = Image.fromarray(labels.values.astype(np.uint8))
    mask.putpalette(_COLOURS.tobytes())
    return mask


def _overlay(picture: Image.Image, labels: Labels) -> Image.Image:
    tint = Image.fromarray(_COLOURS[1:][(labels.values - 1) % (len(_COLOURS) - 1)])
    opacity = Image.fromarray((labels.values > 0).astype(np.uint8) * 150)
    return Image.composite(tint, picture.convert("RGB"), opacity)


def _png(picture: Image.Image) -> bytes:
    file = io.BytesIO()
    picture.save(file, "PNG", compress_level=3)
    return file.getvalue()
