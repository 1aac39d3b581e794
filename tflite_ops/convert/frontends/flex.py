"""Replaces the ops of an unpooling network for which TensorFlow's converter has no builtin."""

import struct
from collections import defaultdict
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.pairs import label
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Tensor
from tflite_ops.graph.options import OWN_POOL, TENSORFLOW_POOL, ArgmaxOptions

# Field numbers in TensorFlow's NodeDef, its map entries, AttrValue and AttrValue.ListValue.
_ATTRIBUTES, _KEY, _VALUE, _LIST, _TEXT, _BOOL, _INTEGERS = 5, 1, 2, 1, 2, 5, 3
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_DIVISIONS = {"FloorDiv": "FLOOR_DIV", "FloorMod": "FLOOR_MOD"}


def remove_flex(graph: Graph) -> None:
    _rename_pools(graph)
    _narrow_divisions(graph)


def _narrow_divisions(graph: Graph) -> None:
    """TFLite cannot divide int64. Indices and sizes fit in int32, as every tensor's size does."""
    small: set[Tensor] = set()
    for node in list(graph.nodes):
        if node.op in (TENSORFLOW_POOL, OWN_POOL, "SHAPE"):
            small.update(node.outputs[-1:])
        elif all(tensor in small or tensor.data is not None for tensor in node.inputs):
            small.update(node.outputs)
            if (builtin := _DIVISIONS.get(node.op.removeprefix("Flex"))) and node.outputs[
                0
            ].dtype == np.int64:
                emit = Emitter()
                dividend, divisor = (emit.cast(tensor, np.int32) for tensor in node.inputs)
                emit.replace(graph, node, [emit.cast(emit.binary(builtin, dividend, divisor), np.int64)])


def _rename_pools(graph: Graph) -> None:
    for node in graph.nodes:
        if node.op != f"Flex{TENSORFLOW_POOL}":
            continue
        try:
            options = _options(node.custom_options or b"", node.outputs[1].dtype.name).encode()
            ArgmaxOptions.decode(options)
        except (struct.error, AssertionError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise ConversionError(f"{label(graph, node)} has options that cannot be read: {error}") from error
        node.op, node.custom_options = TENSORFLOW_POOL, options


def _options(data: bytes, index_type: str) -> ArgmaxOptions:
    """A Flex op's options are a vector of its name and its serialized NodeDef."""
    definition = _message(flexbuffers.GetRoot(data).AsVector[1].AsStringBytes)
    entries = map(_message, definition[_ATTRIBUTES])
    attributes = {entry[_KEY][0].decode(): _message(entry[_VALUE][0]) for entry in entries}
    kernel, stride = (_integers(attributes[key]) for key in ("ksize", "strides"))
    if {kernel[0], kernel[3], stride[0], stride[3]} != {1}:
        raise ValueError("it pools over the batch or the channels")
    with_batch = "include_batch_in_index" in attributes and any(attributes["include_batch_in_index"][_BOOL])
    padding = attributes["padding"][_TEXT][0].decode().lower()
    return ArgmaxOptions(kernel[1:3], stride[1:3], padding, with_batch, index_type)


def _integers(attribute: dict[int, list[Any]]) -> tuple[int, ...]:
    packed, position, values = _message(attribute[_LIST][0])[_INTEGERS][0], 0, []
    while position < len(packed):
        value, position = _varint(packed, position)
        values.append(value)
    return tuple(values)


def _message(data: bytes) -> dict[int, list[Any]]:
    """A protobuf message's values by field number."""
    fields: dict[int, list[Any]] = defaultdict(list)
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        number, kind = divmod(tag, 8)
        if kind == _VARINT:
            value, position = _varint(data, position)
            fields[number].append(value)
            continue
        length, position = (
            _varint(data, position) if kind == _LENGTH_DELIMITED else (_FIXED_WIDTHS[kind], position)
        )
        fields[number].append(bytes(data[position : position + length]))
        position += length
    return fields


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for count in range(10):
        byte = data[position + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("an integer has no end")
