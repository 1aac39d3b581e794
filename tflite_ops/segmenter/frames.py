"""Turns what a caller gives as a frame into an array that the kernels read."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import ArgumentError, ArgumentTypeError

# Pillow hands out its pixels as copies. Strips of this many keep those small and in the cache.
_STRIP_PIXELS = 1 << 14
DEEP_STEPS_PER_LEVEL = 257


def levels_of(name: str, frame: Any) -> NDArray[Any]:
    """[H, W, C] with levels from 0 to 255: uint8, or float32 for a picture of 16-bit grey."""
    if not isinstance(frame, np.ndarray):
        # Whoever has a Pillow image has imported Pillow.
        pillow = sys.modules.get("PIL.Image")
        if not pillow or not isinstance(frame, pillow.Image):
            raise ArgumentTypeError(
                f"{name} must be a uint8 array or a Pillow image, not {type(frame).__name__}"
            )
        frame = _from_pillow(name, frame)
    elif frame.dtype != np.uint8:
        raise ArgumentTypeError(f"{name} must hold uint8 levels, not {frame.dtype}")
    levels: NDArray[Any] = frame[..., None] if frame.ndim == 2 else frame
    if levels.ndim != 3 or levels.shape[2] not in (1, 3, 4) or not levels.size:
        raise ArgumentError(f"{name} has shape {list(frame.shape)}, not [H, W], [H, W, 3] or [H, W, 4]")
    return levels


def _from_pillow(name: str, picture: Any) -> NDArray[Any]:
    if picture.mode.startswith("I;16"):
        return np.asarray(picture, np.float32) / np.float32(DEEP_STEPS_PER_LEVEL)
    if picture.mode in ("I", "F"):
        raise ArgumentTypeError(
            f"{name} has the mode {picture.mode}, which has no fixed white: convert it to L or I;16"
        )
    if picture.mode in ("1", "L", "LA") or 0 in picture.size:
        return np.asarray(picture.convert("L"))
    if picture.mode not in ("RGB", "RGBA", "RGBX"):
        picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    # Pillow keeps four bytes for each pixel, so that is the quickest form to ask for.
    form = "RGBX" if picture.mode == "RGB" else picture.mode
    levels = np.empty((picture.height, picture.width, 4), np.uint8)
    rows = max(1, _STRIP_PIXELS // picture.width)
    for top in range(0, picture.height, rows):
        strip = picture.crop((0, top, picture.width, min(top + rows, picture.height)))
        levels[top : top + rows].reshape(-1)[:] = np.frombuffer(strip.tobytes("raw", form), np.uint8)
    return levels
