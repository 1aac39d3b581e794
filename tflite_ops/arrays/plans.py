"""Turns the array functions' arguments into native plans, which are kept for the next call."""

import contextlib
import ctypes
import functools
import math
import operator
import weakref
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

import numpy as np

from tflite_ops import native
from tflite_ops.errors import ArgumentError, ArgumentTypeError

_KEPT_PLANS = 256
# Options of these types are keys of the cache as they are.
_ATOMS = frozenset({int, bool, str, type(None)})


class Plan:
    """A checked pool or unpool for one shape and type."""

    def __init__(self, name: str, *arguments: object) -> None:
        library = native.library()
        make = getattr(library, f"tflite_ops_plan_{name}")
        self.run: Callable[..., int] = getattr(library, f"tflite_ops_{name}")
        self.handle = ctypes.c_void_p()
        if status := make(*arguments, ctypes.byref(self.handle)):
            native.fail(status)
        # Not at exit, when a daemon thread may still be running it.
        weakref.finalize(self, library.tflite_ops_plan_destroy, self.handle).atexit = False
        shape = library.tflite_ops_plan_output_shape(self.handle)
        self.shape: tuple[int, ...] = tuple(shape.values[: shape.count])
        self.size = math.prod(self.shape)
        self.index_dtype = np.dtype(library.tflite_ops_plan_index_type(self.handle).decode())

    def check_out_shape(self, shape: tuple[int, ...]) -> None:
        if shape != self.shape:
            raise ArgumentError(
                f"max_unpool: out has shape {shape}, but must have the result's shape {self.shape}"
            )


class _Refused:
    """Stands for a value that no plan takes. It equals nothing, whereas 2.0 would find the plan of 2."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __repr__(self) -> str:
        return repr(self._value)


def _frozen(value: Any) -> object:
    """An option as a key of the cache: None, a string, an integer, or tuples of those."""
    if type(value) in _ATOMS or isinstance(value, str):
        return value
    if isinstance(value, tuple | list):
        return tuple(map(_frozen, value))
    if isinstance(value, np.ndarray):
        return _frozen(value.tolist())
    if isinstance(value, Mapping | Set):
        raise ArgumentTypeError(f"{value!r} is not an integer, a string or a sequence of integers")
    with contextlib.suppress(TypeError):
        return operator.index(value)
    with contextlib.suppress(TypeError):
        return tuple(map(_frozen, value))
    return _Refused(value)


def _key(options: tuple[Any, ...]) -> tuple[Any, ...]:
    """The options, frozen. Most are already, and plain loops find that out soonest."""
    for option in options:
        if type(option) in _ATOMS:
            continue
        if type(option) is not tuple:
            return tuple(map(_frozen, options))
        for entry in option:
            if type(entry) is not int:
                return tuple(map(_frozen, options))
    return options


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


def pool_plan(shape: tuple[int, ...], dtype: Any, index_dtype: Any, options: tuple[object, ...]) -> Plan:
    """`options` are the ceil mode, and then kernel size, stride, padding, dilation, layout and index."""
    try:
        index_type = None if index_dtype is None else np.dtype(index_dtype)
    except TypeError:
        raise ArgumentTypeError(f"index_dtype is {index_dtype!r}, but must be a NumPy type") from None
    return _pool_plan(shape, dtype, index_type, _key(options))


def unpool_plan(
    shape: tuple[int, ...],
    dtype: Any,
    index_shape: tuple[int, ...],
    index_dtype: Any,
    options: tuple[object, ...],
) -> Plan:
    """`options` are the output size and the overlap, and then as for `pool_plan`."""
    return _unpool_plan(shape, dtype, index_shape, index_dtype, _key(options))


@functools.lru_cache(_KEPT_PLANS)
def _pool_plan(shape: tuple[int, ...], dtype: Any, index_dtype: Any, options: tuple[Any, ...]) -> Plan:
    ceil_mode, *shared = options
    window = _window(len(shape), *shared)
    window.ceil_mode = ceil_mode
    index_type = None if index_dtype is None else index_dtype.name.encode()
    return Plan("pool", window, native.List.of(shape), dtype.name.encode(), index_type)


@functools.lru_cache(_KEPT_PLANS)
def _unpool_plan(
    shape: tuple[int, ...],
    dtype: Any,
    index_shape: tuple[int, ...],
    index_dtype: Any,
    options: tuple[Any, ...],
) -> Plan:
    output_size, overlap, *shared = options
    window = _window(len(shape), *shared)
    window.output_size = _integers("output_size", output_size, len(shape) - 2)
    window.overlap = _name("overlap", overlap)
    values = native.List.of(shape), dtype.name.encode()
    indices = native.List.of(index_shape), index_dtype.name.encode()
    return Plan("unpool", window, *values, *indices)
