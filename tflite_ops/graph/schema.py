"""The names and codes of the .tflite schema, which is loaded on first use."""

import functools
from typing import Any

import numpy as np

from tflite_ops.errors import ArgumentError, ArgumentTypeError, Error

IDENTIFIER = b"TFL3"
_NUMPY_TYPES = {"BOOL", "COMPLEX64", "COMPLEX128", "FLOAT16", "FLOAT32", "FLOAT64"} | {
    f"{kind}{bits}" for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)
}


def generated() -> Any:
    """LiteRT's generated flatbuffer classes."""
    try:
        from ai_edge_litert import schema_py_generated
    except ImportError as error:
        raise Error("reading or writing a model needs LiteRT: pip install ai-edge-litert") from error
    return schema_py_generated


@functools.cache
def _codes(enum: str) -> dict[str, int]:
    return {name: code for name, code in vars(getattr(generated(), enum)).items() if name[0] != "_"}


@functools.cache
def _names(enum: str) -> dict[int, str]:
    return {code: name for name, code in _codes(enum).items()}


def enum_code(enum: str, name: str) -> int:
    """The number of a member, as in `enum_code("Padding", "SAME")`."""
    if name not in _codes(enum):
        raise ArgumentError(f"the .tflite schema has no {enum} named {name!r}")
    return _codes(enum)[name]


def enum_name(enum: str, code: int) -> str:
    if code not in _names(enum):
        raise ArgumentError(f"{enum} {code} is unknown to the installed ai-edge-litert")
    return _names(enum)[code]


def dtype_of(code: int) -> np.dtype[Any]:
    return dtype_named(enum_name("TensorType", code))


def dtype_named(name: str) -> np.dtype[Any]:
    """A type that NumPy lacks becomes a one-byte record whose field has the type's name."""
    return np.dtype(name.lower()) if name in _NUMPY_TYPES else np.dtype([(name.lower(), np.uint8)])


def type_name(dtype: np.dtype[Any]) -> str:
    return dtype.names[0] if dtype.names else dtype.name


def type_code(dtype: np.dtype[Any]) -> int:
    name = type_name(dtype).upper()
    if name not in _codes("TensorType"):
        raise ArgumentTypeError(f"a .tflite tensor cannot have the type {dtype}")
    return _codes("TensorType")[name]


def table(kind: str, /, **fields: Any) -> Any:
    """A table such as a builtin op's options: `table("Conv2DOptions", strideW=2, strideH=2)`."""
    if not hasattr(generated(), f"{kind}T"):
        raise ArgumentError(f"the .tflite schema has no table named {kind!r}")
    made = getattr(generated(), f"{kind}T")()
    if unknown := fields.keys() - vars(made).keys():
        raise ArgumentError(f"{kind} has no field {min(unknown)!r}; it has {', '.join(vars(made))}")
    vars(made).update(fields)
    return made
