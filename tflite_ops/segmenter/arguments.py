"""Checks the segmenter's arguments, as far as that needs no model."""

import math
import numbers
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tflite_ops.errors import ArgumentError, ArgumentTypeError
from tflite_ops.graph.bounds import check_bounds
from tflite_ops.graph.schema import IDENTIFIER
from tflite_ops.segmenter.inputs import Size

_LARGEST_COUNT = 1 << 20
_HEADER_BYTES = 8


def model_content(model: Any) -> bytes:
    if isinstance(model, bytes | bytearray | memoryview):
        return bytes(model)
    if not isinstance(model, str | os.PathLike):
        raise ArgumentTypeError(f"model must be a path or bytes, not {type(model).__name__}")
    with Path(model).open("rb") as file:
        # The rest of a file that is no model is not worth reading, and may be endless.
        content = file.read(_HEADER_BYTES)
        content += file.read() if content.endswith(IDENTIFIER) else b""
    check_bounds(content)
    return content


def count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise ArgumentTypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= _LARGEST_COUNT:
        raise ArgumentError(f"{name} is {value}, and must be from {least} to {_LARGEST_COUNT}")
    return int(value)


def size(value: Any) -> Size | None:
    if value is None:
        return None
    if np.ndim(value) and np.shape(value) != (2,):
        raise ArgumentError(f"size must be (height, width) or one number for both, not {value!r}")
    height, width = value if np.ndim(value) else (value, value)
    return count("size", height), count("size", width)


def number(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if not isinstance(value, numbers.Real) or isinstance(value, bool):
        raise ArgumentTypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def threshold(value: Any) -> float | None:
    given = number("threshold", value)
    if given is not None and not math.isfinite(given):
        raise ArgumentError(f"threshold is {given}, and must be a finite number")
    return given


def max_pixels(value: Any) -> float | None:
    given = number("max_pixels", value)
    if given is not None and not given >= 1:
        raise ArgumentError(f"max_pixels is {value}, and must be at least 1")
    return given


def choice(name: str, value: Any, choices: Sequence[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ArgumentError(f"{name} is {value!r}, and must be one of {', '.join(map(repr, choices))}")
