"""The pictures that are made from a segmentation."""

import colorsys
import functools
import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from tflite_ops.segmenter.frames import DEEP_STEPS_PER_LEVEL

Picture = Image.Image | NDArray[np.uint8]

_PALETTE_SIZE = 256
# Steps of the golden ratio keep the hues apart.
_FIRST_HUE = 0.9
_HUE_STEP = 0.618
_HUES = [(_FIRST_HUE + _HUE_STEP * number) % 1 for number in range(_PALETTE_SIZE - 1)]
_MASK_COLOURS = np.array([(0, 0, 0), *(colorsys.hsv_to_rgb(hue, 1, 255) for hue in _HUES)]).astype(np.uint8)
# Class 0 is black in a mask, which would not show on dark parts of a picture.
_BACKGROUND_TINT = (70, 70, 140)
_TINTS = np.array([_BACKGROUND_TINT, *_MASK_COLOURS[1:]], np.uint8)
_TINT_OPACITY = 150

_LEGEND_LINES_PER_PICTURE = 24
_SMALLEST_LINE = 14
_LONGEST_NAME = 32
_LEGEND_PAPER = (0, 0, 0, 170)
# As shares of a line's height.
_TEXT_HEIGHT = 0.7
_SWATCH_INSET = 0.2


def mask(labels: NDArray[Any], is_black_and_white: bool) -> Image.Image:
    """Unless it is black and white each pixel is its class, with a palette if the classes fit."""
    if is_black_and_white:
        return Image.fromarray(labels * np.uint8(255))
    picture = Image.fromarray(labels)
    if labels.dtype == np.uint8:
        picture.putpalette(_MASK_COLOURS.tobytes())
    return picture


def cutout(picture: Picture, alpha: NDArray[np.uint8]) -> Image.Image:
    result = _coloured(picture)
    result.putalpha(Image.fromarray(alpha))
    return result


def overlay(
    picture: Picture, labels: NDArray[Any], names: Sequence[str] | None, tints_background: bool
) -> Image.Image:
    """The picture with its classes tinted, and a legend of those that it shows if they have names."""
    tint = Image.fromarray(labels if labels.dtype == np.uint8 else _colour_numbers(labels).astype(np.uint8))
    opacities = [_TINT_OPACITY * tints_background] + [_TINT_OPACITY] * (_PALETTE_SIZE - 1)
    opacity = tint.point(opacities)
    counts = np.array(tint.histogram()) if labels.dtype == np.uint8 else np.bincount(labels.ravel())
    tint.putpalette(_TINTS.tobytes())
    result = _coloured(picture)
    result.paste(tint, mask=opacity)
    if names:
        # The largest first, as there may be no room for all.
        present = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        _draw_legend(result, [label for label in present if label or tints_background], names)
    return result


def png(picture: Image.Image, is_flat: bool) -> bytes:
    """A flat picture, such as a mask, is mostly runs of one value."""
    file = io.BytesIO()
    picture.save(
        file, "PNG", compress_level=1, compress_type=zlib.Z_RLE if is_flat else zlib.Z_DEFAULT_STRATEGY
    )
    return file.getvalue()


def _colour_numbers(labels: Any) -> Any:
    """Past the palette's end the colours start again, but for that of class 0."""
    return np.where(labels == 0, 0, (labels - 1) % (_PALETTE_SIZE - 1) + 1)


def _coloured(picture: Picture) -> Image.Image:
    """A copy in RGB."""
    if isinstance(picture, np.ndarray):
        return Image.fromarray(picture)
    if picture.mode == "I;16":
        picture = Image.fromarray((np.asarray(picture) // DEEP_STEPS_PER_LEVEL).astype(np.uint8))
    return picture.convert("RGB")


@functools.cache
def _font(line_height: int) -> Any:
    return ImageFont.load_default(line_height * _TEXT_HEIGHT)


def _draw_legend(picture: Image.Image, labels: Sequence[int], names: Sequence[str]) -> None:
    line = max(_SMALLEST_LINE, min(picture.size) // _LEGEND_LINES_PER_PICTURE)
    shown = sorted(labels[: picture.height // line])
    if not shown:
        return
    texts = [names[label][:_LONGEST_NAME] if label < len(names) else str(label) for label in shown]
    font = _font(line)
    inset = line * _SWATCH_INSET
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.rectangle(
        (0, 0, line + max(map(font.getlength, texts)) + 2 * inset, line * len(shown)), _LEGEND_PAPER
    )
    for row, (label, text) in enumerate(zip(shown, texts, strict=True)):
        top = row * line
        colour = tuple(_TINTS[_colour_numbers(label)].tolist())
        draw.rectangle((inset, top + inset, line - inset, top + line - inset), colour)
        draw.text((line, top + line / 2), text, "white", font, anchor="lm")
