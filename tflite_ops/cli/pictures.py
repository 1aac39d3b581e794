"""Reads pictures as people have them, and turns them into a model's input."""

import argparse
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from tflite_ops.errors import ArgumentError

SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".pbm", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Naming the formats keeps Pillow from handing a file to an outside program, as it does with PostScript.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_CHANNEL_COUNTS = (1, 3, 4)


def find_pictures(paths: Iterable[Path]) -> list[Path]:
    """The files named and the pictures directly inside the folders named, each once."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            inside = [p for p in sorted(path.iterdir()) if p.suffix.lower() in SUFFIXES and p.name[0] != "."]
            if not (inside := [p for p in inside if not p.is_dir()]):
                raise ArgumentError(f"{path}: the folder holds no pictures")
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise ArgumentError(f"{path}: no such file or folder")
    return list({path.absolute(): path for path in found}.values())


def load_picture(path: Path) -> Image.Image:
    """An upright picture with levels from 0 to 255: RGB on white, or mode F for grey of more than 8 bits."""
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode == "F":
                return picture.point(lambda level: level * 255)
            if picture.mode.startswith("I"):
                return Image.fromarray(np.asarray(picture, np.float32) / 257)
            if picture.has_transparency_data:
                paper = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(paper, picture.convert("RGBA"))
            return picture.convert("RGB")
    except UnidentifiedImageError:
        raise ArgumentError(f"{path}: not a picture in one of the formats {', '.join(_FORMATS)}") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ArgumentError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


@dataclass(frozen=True)
class Normalisation:
    """input = (level / 255 - mean) / std, with one value or one for each colour."""

    mean: Sequence[float] = (0.0,)
    std: Sequence[float] = (1.0,)
    bgr: bool = False

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("normalisation", "the model gets (level / 255 - mean) / std")
        group.add_argument("--mean", type=_numbers, default="0", help="one number, or R,G,B (default: 0)")
        group.add_argument("--std", type=_numbers, default="1", help="one number, or R,G,B (default: 1)")
        group.add_argument("--bgr", action="store_true", help="give the colours in reverse order")

    @staticmethod
    def from_arguments(args: argparse.Namespace) -> "Normalisation":
        if 0 in args.std:
            raise ArgumentError("--std must not be 0")
        return Normalisation(args.mean, args.std, args.bgr)


def is_channels_first(shape: Sequence[int]) -> bool:
    """Raises ArgumentError unless the shape is that of a batch of pictures."""
    if len(shape) != 4 or not (shape[3] in _CHANNEL_COUNTS or shape[1] in _CHANNEL_COUNTS):
        raise ArgumentError(
            f"the model's input has shape {list(map(int, shape))}, not 4 axes with 1, 3 or 4 channels"
        )
    return shape[3] not in _CHANNEL_COUNTS


def spatial_axes(shape: Sequence[int]) -> slice:
    return slice(2, 4) if is_channels_first(shape) else slice(1, 3)


def to_input(picture: Image.Image, shape: Sequence[int], normalisation: Normalisation) -> NDArray[np.float32]:
    """The picture stretched to an NHWC or NCHW shape, and repeated over its batch.

    A fourth channel is zero: video models take the previous frame's mask there.
    """
    channels_first = is_channels_first(shape)
    channels, height, width = shape[1:] if channels_first else (shape[3], shape[1], shape[2])
    if channels == 1:
        if len(normalisation.mean) + len(normalisation.std) > 2:
            raise ArgumentError("the model takes grey pictures, so --mean and --std take one number each")
        picture = picture.convert("F")
    levels = np.atleast_3d(np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR), np.float32))
    mean, std = (np.array(values, np.float32) for values in (normalisation.mean, normalisation.std))
    colours = (levels / 255 - mean) / std
    batch = np.zeros((shape[0], height, width, channels), np.float32)
    batch[..., :3] = colours[..., ::-1] if normalisation.bgr else colours
    return np.ascontiguousarray(batch.transpose(0, 3, 1, 2)) if channels_first else batch


def _numbers(text: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, text.split(",")))
    except ValueError:
        numbers = ()
    if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
        raise argparse.ArgumentTypeError(f"{text!r} is not one number, or three with commas between")
    return numbers
