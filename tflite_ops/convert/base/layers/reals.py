"""Float32 arithmetic on sizes: done now where they are fixed, and by the model where they are open."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tflite_ops.convert.base.emit import Emitter, OpenSize, Size
from tflite_ops.graph import Tensor

# A NumPy array or scalar, or `_OpenReals`.
Reals = Any

_UNARY = {"floor": "FLOOR", "ceil": "CEIL"}
_BINARY = {
    "add": "ADD",
    "subtract": "SUB",
    "multiply": "MUL",
    "divide": "DIV",
    "minimum": "MINIMUM",
    "maximum": "MAXIMUM",
}


class _OpenReals(NDArrayOperatorsMixin):
    """NumPy's operators and functions on it emit nodes."""

    def __init__(self, emit: Emitter, tensor: Tensor) -> None:
        self.emit = emit
        self.tensor = tensor

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **_: Any) -> _OpenReals:
        tensors = [as_floats(operand) for operand in operands]
        if ufunc.__name__ in _UNARY:
            return _OpenReals(self.emit, self.emit.op(_UNARY[ufunc.__name__], tensors))
        return _OpenReals(self.emit, self.emit.binary(_BINARY[ufunc.__name__], tensors[0], tensors[1]))


def real(size: Size) -> Reals:
    if isinstance(size, OpenSize):
        return _OpenReals(size.emit, size.emit.cast(size.scalar, np.float32))
    return np.float32(size)


def positions(count: Size) -> Reals:
    """0, 1, ... `count` - 1."""
    if isinstance(count, OpenSize):
        return _OpenReals(count.emit, count.emit.cast(count.emit.count_to(count), np.float32))
    return np.arange(count, dtype=np.float32)


def along(vector: Reals, axes_after: int) -> Reals:
    """A vector, shaped to multiply the axis of a tensor that has so many after it."""
    if isinstance(vector, _OpenReals):
        return _OpenReals(vector.emit, vector.emit.reshape(vector.tensor, [None, *[1] * axes_after]))
    return np.reshape(vector, [-1, *[1] * axes_after])


def clip(values: Reals, low: Reals, high: Reals) -> Reals:
    return np.minimum(np.maximum(values, low), high)


def is_within(cells: Reals, last: Reals) -> Reals:
    """1 for each whole number from 0 to `last`, and 0 for the others."""
    return clip(np.minimum(cells, last - cells) + 1, 0, 1)


def as_floats(values: Reals) -> Tensor:
    return values.tensor if isinstance(values, _OpenReals) else Tensor.constant(values, np.float32)


def as_indices(values: Reals) -> Tensor:
    if isinstance(values, _OpenReals):
        return values.emit.cast(values.tensor, np.int32)
    return Tensor.constant(values, np.int32)


def is_constant(values: Reals, value: Any) -> bool:
    return not isinstance(values, _OpenReals) and bool(np.all(values == value))
