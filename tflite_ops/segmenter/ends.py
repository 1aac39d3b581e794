"""The library's two ends of a frame, as declared in cc/api/tflite_ops.h."""

import ctypes
import functools
import weakref
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops import native
from tflite_ops.errors import Error

BYTE_CLASSES = 256
INPUT_TYPES = {np.dtype(name) for name in ("float32", "uint8", "int8", "int16", "int32")}


class Frame(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_char_p),
        *((name, c_int64) for name in ("height", "width", "channels")),
        *((name, c_int64) for name in ("row_stride", "pixel_stride", "channel_stride")),
        ("is_bgr", c_int),
    )

    @classmethod
    def of(cls, levels: NDArray[Any], is_bgr: bool = False) -> "Frame":
        """Points at an array of [H, W, C], which the caller keeps alive."""
        return cls(levels.ctypes.data, type_name(levels.dtype), *levels.shape, *levels.strides, is_bgr)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_char_p),
        *((name, c_int64) for name in ("height", "width", "channels")),
        ("channels_first", c_int),
        ("scale", c_float),
        ("zero_point", c_int32),
        ("picture_height", c_double),
        ("picture_width", c_double),
    )


class Normalization(ctypes.Structure):
    _fields_ = (("mean", c_float * 3), ("std", c_float * 3), ("to_bgr", c_int))


class Reading(ctypes.Structure):
    _fields_ = (("meaning", c_char_p), ("threshold", c_float), ("classes", c_int32))


class _Mask(ctypes.Structure):
    _fields_ = (("height", c_int64), ("width", c_int64), ("labels", c_void_p), ("alpha", c_void_p))


# Each function's result, then its arguments.
_SIGNATURES: dict[str, tuple[type | None, ...]] = {
    "scaler_create": (c_int, c_int, POINTER(c_void_p)),
    "scaler_destroy": (None, c_void_p),
    "write_input": (c_int, c_void_p, POINTER(Frame), POINTER(Frame), POINTER(Normalization), POINTER(Tensor)),
    "read_output": (c_int, c_void_p, POINTER(Tensor), POINTER(Reading), POINTER(_Mask)),
}


@functools.cache
def _function(name: str) -> Any:
    function = getattr(native.library(), f"tflite_ops_{name}")
    function.restype, *function.argtypes = _SIGNATURES[name]
    return function


@functools.cache
def type_name(dtype: np.dtype[Any]) -> bytes:
    return b"uint8" if dtype.kind == "b" else dtype.name.encode()


def _call(name: str, *arguments: Any) -> None:
    if status := _function(name)(*arguments):
        try:
            native.fail(status)
        except Error as error:
            # The C function's name means nothing to a caller in Python.
            raise type(error)(str(error).removeprefix(f"{name}: ")) from None


class Scaler:
    """Threads and working memory, for one caller at a time."""

    def __init__(self, threads: int = 1) -> None:
        self._handle = c_void_p()
        _call("scaler_create", threads, self._handle)
        weakref.finalize(self, _function("scaler_destroy"), self._handle).atexit = False

    def write_input(
        self, frame: Frame, guide: Frame | None, normalization: Normalization | None, tensor: Tensor
    ) -> None:
        _call("write_input", self._handle, frame, guide, normalization, tensor)

    def read_output(
        self, tensor: Tensor, reading: Reading, labels: NDArray[Any] | None, alpha: NDArray[Any] | None
    ) -> None:
        """Fills whichever of the two it is given: contiguous arrays of one size."""
        mask = _Mask()
        for name, array in (("labels", labels), ("alpha", alpha)):
            if array is not None:
                mask.height, mask.width = array.shape
                setattr(mask, name, array.ctypes.data)
        _call("read_output", self._handle, tensor, reading, mask)
