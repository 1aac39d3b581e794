"""Finds black and white in a grey picture. Pillow leaves that open for most that have more than 8 bits."""

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import BITSPERSAMPLE, PHOTOMETRIC_INTERPRETATION, SAMPLEFORMAT

from tflite_ops.errors import ArgumentError

_DEEP_BITS = 16
_DEEP_WHITE = 2**_DEEP_BITS - 1
# The values of TIFF's tags.
_WHITE_IS_ZERO = 0
_SIGNED = (2,)
# Filters leave floats a little outside their range.
_OVERSHOOT = 0.01
_WAY_OUT = "save it with 8 or 16 unsigned bits, or as floats from 0 to 1"


def settled_grey(picture: Image.Image, stored: Image.Image) -> Image.Image:
    """Mode L or I;16, with black at 0 and white at the top. `stored` is the file that `picture` came from."""
    tags = getattr(stored, "tag_v2", {})
    if tags and PHOTOMETRIC_INTERPRETATION not in tags:
        raise ArgumentError("the TIFF does not say whether 0 is black or white: save it as PNG")
    [bits, *_] = tags.get(BITSPERSAMPLE, (_DEEP_BITS,))
    if tags.get(SAMPLEFORMAT) == _SIGNED or (bits > _DEEP_BITS and picture.mode != "F"):
        kind = "signed" if tags.get(SAMPLEFORMAT) == _SIGNED else "unsigned"
        raise ArgumentError(f"{kind} {bits}-bit grey has no agreed white: {_WAY_OUT}")
    if picture.mode in ("1", "L"):
        return picture if picture.mode == "L" else picture.convert("L")

    levels = np.array(picture, np.float32)
    if picture.mode != "F":
        levels /= 2**bits - 1
    elif np.isnan(levels).any():
        raise ArgumentError("the picture holds NaN")
    elif levels.min() < -_OVERSHOOT or levels.max() > 1 + _OVERSHOOT:
        raise ArgumentError(f"its floats run from {levels.min():g} to {levels.max():g}: {_WAY_OUT}")
    if tags.get(PHOTOMETRIC_INTERPRETATION) == _WHITE_IS_ZERO:
        levels = 1 - levels
    return Image.fromarray(np.rint(levels.clip(0, 1) * _DEEP_WHITE).astype(np.uint16))
