"""Turns the array functions' arguments into native plans, which are kept for the next call."""

import ctypes
import functools
import operator
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tflite_ops import native
from tflite_ops.errors import ArgumentError, ArgumentTypeError


class Plan:
    """A checked pool or unpool for one shape and type."""

    def __init__(self, make: Callable[..., int], *arguments: object) -> None:
        library = native.library()
        self.handle = ctypes.c_void_p()
        if status := make(*arguments, ctypes.byref(self.handle)):
            native.fail(status)
        # Not at exit, when a daemon thread may still be running it.
        weakref.finalize(self, library.tflite_ops_plan_destroy, self.handle).atexit = False
        shape = library.tflite_ops_plan_output_shape(self.handle)
        self.shape: tuple[int, ...] = tuple(shape.values[: shape.count])
        self.index_dtype = np.dtype(library.tflite_ops_plan_index_type(self.handle).decode())

    def check_out_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self.shape:
            raise ArgumentError(
                f"max_unpool: out has shape {shape}, but must have the result's shape {self.shape}"
            )


def _cached(make: Callable[..., Plan]) -> Callable[..., Plan]:
    remembered = functools.lru_cache(maxsize=256, typed=True)(make)

    def plan(*arguments: Any) -> Plan:
        try:
            return remembered(*arguments)
        except TypeError:
            # Lists and arrays cannot be keys. Any other TypeError comes again.
            return remembered(*map(_frozen, arguments))

    return plan


def _frozen(value: object) -> object:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(_frozen, value))
    if value.__hash__ is None:
        raise ArgumentTypeError(f"{value!r} is not an integer, a string or a sequence of integers")
    return value


def _integers(name: str, value: Any, axes: int) -> native.List:
    if value is None:
        return native.List()
    try:
        values = [
            operator.index(entry) for entry in (value if isinstance(value, Iterable) else [value] * axes)
        ]
    except TypeError:
        raise ArgumentTypeError(
            f"{name} is {value!r}, but must be an integer or one per spatial axis"
        ) from None
    if len(values) != axes:
        raise ArgumentError(
            f"{name} is {value!r}, but must have one entry for each of the {axes} spatial axes"
        )
    if any(abs(entry) >= 2**63 for entry in values):
        raise ArgumentError(f"{name} is {value!r}, which is too large for 64 bits")
    return native.List.of(values)


def _name(argument: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise ArgumentTypeError(f"{argument} is {value!r}, but must be a string")
    return value.encode("unicode_escape")


def _window(
    rank: int, kernel: Any, stride: Any, padding: Any, dilation: Any, layout: str, index: str
) -> native.Window:
    axes = rank - 2
    if not 1 <= axes <= 3:
        raise ArgumentError(
            f"the array has rank {rank}, but must have batch, channels and 1 to 3 spatial axes"
        )
    window = native.Window(
        kernel=_integers("kernel_size", kernel, axes),
        stride=_integers("stride", stride, axes),
        dilation=_integers("dilation", dilation, axes),
        layout=_name("layout", layout),
        index=_name("index", index),
    )
    if isinstance(padding, str):
        if padding.lower() not in ("same", "valid"):
            raise ArgumentError(f'padding is {padding!r}, but must be "same", "valid" or sizes')
        window.padding = padding.lower().encode()
        return window
    entries = padding if isinstance(padding, Iterable) else [padding] * axes
    pairs = [tuple(entry) if isinstance(entry, Iterable) else (entry, entry) for entry in entries]
    if len(pairs) != axes or any(len(pair) != 2 for pair in pairs):
        raise ArgumentError(
            f"padding is {padding!r}, but must have an integer or a (before, after) pair "
            f"for each of the {axes} spatial axes"
        )
    window.padding = b"explicit"
    window.pad_before, window.pad_after = (
        _integers("padding", side, axes) for side in zip(*pairs, strict=True)
    )
    return window


@_cached
def pool_plan(shape: tuple[int, ...], dtype: Any, index_dtype: Any, ceil_mode: bool, *options: Any) -> Plan:
    """`options` are kernel size, stride, padding, dilation, layout and index."""
    window = _window(len(shape), *options)
    window.ceil_mode = bool(ceil_mode)
    try:
        index_type = None if index_dtype is None else np.dtype(index_dtype).name.encode()
    except TypeError:
        raise ArgumentTypeError(f"index_dtype is {index_dtype!r}, but must be a NumPy type") from None
    make = native.library().tflite_ops_plan_pool
    return Plan(make, window, native.List.of(shape), dtype.name.encode(), index_type)


@_cached
def unpool_plan(
    shape: tuple[int, ...],
    dtype: Any,
    index_shape: tuple[int, ...],
    index_dtype: Any,
    output_size: Any,
    overlap: str,
    *options: Any,
) -> Plan:
    """`options` are those of `pool_plan`."""
    window = _window(len(shape), *options)
    window.output_size = _integers("output_size", output_size, len(shape) - 2)
    window.overlap = _name("overlap", overlap)
    values = native.List.of(shape), dtype.name.encode()
    indices = native.List.of(index_shape), index_dtype.name.encode()
    return Plan(native.library().tflite_ops_plan_unpool, window, *values, *indices)
