"""Flat flexbuffer maps, whose values are numbers, booleans, text and lists of integers."""

import struct
from collections.abc import Mapping
from typing import Any

from tflite_ops.errors import ArgumentError

_MAX_ENTRIES = 64


def encode(fields: Mapping[str, Any]) -> bytes:
    from flatbuffers import flexbuffers

    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in fields.items():
            builder.Key(key)
            if isinstance(value, tuple | list):
                builder.TypedVectorFromElements([int(size) for size in value], flexbuffers.Type.INT)
            else:
                builder.Add(value)
    return bytes(builder.Finish())


def decode(data: bytes) -> dict[str, Any]:
    """Unlike `flexbuffers.Loads`, never recurses: a few bytes can describe an endless tree."""
    from flatbuffers import flexbuffers

    try:
        fields = flexbuffers.GetRoot(data).AsMap
        return {key.AsKey: _value(fields[number]) for number, key in enumerate(_items(fields.Keys))}
    except (struct.error, AssertionError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ArgumentError(f"the options ({len(data)} bytes) are not a flat flexbuffer map") from error


def _value(value: Any) -> Any:
    for kind in ("TypedVector", "FixedTypedVector", "Vector"):
        if getattr(value, f"Is{kind}"):
            return tuple(item.AsInt for item in _items(getattr(value, f"As{kind}")))
    return value.Value


def _items(vector: Any) -> list[Any]:
    if len(vector) > _MAX_ENTRIES:
        raise ValueError("too many entries")
    return [vector[number] for number in range(len(vector))]
