"""Reads where an array lies and what it holds, through the DLPack protocol."""

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass
from typing import Any, NamedTuple

from tflite_ops.errors import ArgumentError

_CUDA, _CUDA_MANAGED = 2, 13
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
# The stream that asks the producer for no ordering. None is needed, as we work in the producer's own stream.
_SAME_STREAM = -1


class _Tensor(ctypes.Structure):
    """DLTensor, with which a DLManagedTensor starts."""

    _fields_ = (
        ("data", c_uint64),
        *((name, c_int32) for name in ("device_type", "device_id", "rank")),
        *(("kind", c_uint8), ("bits", c_uint8), ("lanes", c_uint16)),
        *((name, POINTER(c_int64)) for name in ("shape", "strides")),
        ("byte_offset", c_uint64),
    )


# A prototype of our own, as other packages set the types of the one that ctypes shares.
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True)
class ElementType:
    """What a plan reads of a NumPy type. NumPy itself lacks some, such as bfloat16."""

    name: str
    itemsize: int


class View(NamedTuple):
    array: Any  # Keeps the memory alive.
    address: int
    shape: tuple[int, ...]
    dtype: ElementType
    is_plain: bool  # Contiguous, and aligned to its type.

    def overlaps(self, other: "View") -> bool:
        """Both are plain."""
        return self.address < other._end() and other.address < self._end()

    def _end(self) -> int:
        return self.address + math.prod(self.shape) * self.dtype.itemsize


def cuda_device(array: Any) -> int | None:
    """The number of the CUDA device that holds `array`, if one does."""
    if not hasattr(array, "__dlpack_device__"):
        return None
    kind, number = array.__dlpack_device__()
    return number if kind in (_CUDA, _CUDA_MANAGED) else None


def view(name: str, array: Any) -> View:
    """The array's device must be the current one."""
    try:
        capsule = array.__dlpack__(stream=_SAME_STREAM)
    except BufferError as error:
        raise ArgumentError(f"{name} cannot be shared: {error}") from None
    # The capsule is only borrowed from, so it frees the description itself.
    tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    shape, address = tuple(tensor.shape[: tensor.rank]), tensor.data + tensor.byte_offset
    dtype = ElementType(f"{_KINDS.get(tensor.kind, 'other')}{tensor.bits}", (tensor.bits + 7) // 8)
    contiguous = not tensor.strides or _is_contiguous(shape, tensor.strides[: tensor.rank])
    return View(array, address, shape, dtype, contiguous and address % dtype.itemsize == 0)


def _is_contiguous(shape: tuple[int, ...], strides: list[int]) -> bool:
    step = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if size > 1 and stride != step:
            return False
        step *= size
    return True
