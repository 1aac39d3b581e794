"""Reads the attributes of a TensorFlow op that the converter left in a file, as a custom op or a Flex op."""

from collections import defaultdict
from typing import Any

from flatbuffers import flexbuffers

from tflite_ops.graph import Node, flexmap

# Field numbers in TensorFlow's NodeDef, its map entries, AttrValue and AttrValue.ListValue.
_ATTRIBUTES, _KEY, _VALUE, _LIST, _TEXT, _BOOL, _INTEGERS = 5, 1, 2, 1, 2, 5, 3
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}


def attributes_of(node: Node) -> dict[str, Any]:
    """At least those that are text, a truth value or a list of integers."""
    data = node.custom_options or b""
    if not node.op.startswith("Flex"):
        return flexmap.decode(data)
    # A Flex op's options are a vector of its name and its serialized NodeDef.
    definition = _message(flexbuffers.GetRoot(data).AsVector[1].AsStringBytes)
    entries = map(_message, definition[_ATTRIBUTES])
    return {entry[_KEY][0].decode(): _value(_message(entry[_VALUE][0])) for entry in entries}


def _value(attribute: dict[int, list[Any]]) -> Any:
    if _TEXT in attribute:
        return attribute[_TEXT][0].decode()
    if _LIST not in attribute:
        return any(attribute[_BOOL])
    packed, position, values = b"".join(_message(attribute[_LIST][0])[_INTEGERS]), 0, []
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
