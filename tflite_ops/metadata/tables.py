"""TFLite's metadata flatbuffer as nested dictionaries. No package that we need ships its schema."""

from typing import Any, NamedTuple

import numpy as np

from tflite_ops.graph.flatbuffer import OFFSET_SIZE, Table

Record = dict[str, Any]
IDENTIFIER = b"M001"
# The codes of some members of unions.
NORMALIZATION = 1
FEATURES = 1
IMAGE = 2
BOXES = 3
_ALIGNMENT = 16
# What a table and a vector count for, at least, in a file that points at each only once.
_TABLE_BYTES = 4


class Vector(NamedTuple):
    element: Any


class Union(NamedTuple):
    """Tables by the code in the field before, whose name ends in `_type`."""

    members: dict[int, Record]


# A table lists its fields in the schema's order. A number is a format character of `struct`.
_FILES = Vector({"name": str, "description": str, "type": "b", "locale": str, "version": str})
_PROPERTIES: dict[int, Record] = {
    FEATURES: {},
    IMAGE: {"color_space": "b", "default_size": {"width": "I", "height": "I"}},
    BOXES: {"index": Vector("I"), "type": "b", "coordinate_type": "b"},
}
_OPTIONS: dict[int, Record] = {
    NORMALIZATION: {"mean": Vector("f"), "std": Vector("f")},
    2: {"score_transformation": "b", "default_score": "f"},
    3: {"global_score_threshold": "f"},
}
_UNITS = Vector({"options_type": "B", "options": Union(_OPTIONS)})
_TENSOR = {
    "name": str,
    "description": str,
    "dimension_names": Vector(str),
    "content": {"properties_type": "B", "properties": Union(_PROPERTIES), "range": {"min": "i", "max": "i"}},
    "process_units": _UNITS,
    "stats": {"max": Vector("f"), "min": Vector("f")},
    "associated_files": _FILES,
}
_GROUPS = Vector({"name": str, "tensor_names": Vector(str)})
_GRAPH = {
    "name": str,
    "description": str,
    "inputs": Vector(_TENSOR),
    "outputs": Vector(_TENSOR),
    "associated_files": _FILES,
    "input_process_units": _UNITS,
    "output_process_units": _UNITS,
    "input_groups": _GROUPS,
    "output_groups": _GROUPS,
    "custom": Vector({"name": str, "data": Vector("B")}),
}
_MODEL = {
    "name": str,
    "description": str,
    "version": str,
    "graphs": Vector(_GRAPH),
    "author": str,
    "license": str,
    "associated_files": _FILES,
    "min_parser_version": str,
}


def unpack(data: bytes) -> Record:
    """Fields that are empty are left out. Raises ValueError if the data is not sound."""
    if data[4:8] != IDENTIFIER:
        raise ValueError("it lacks the M001 mark")
    return _Unpacker(len(data)).table(Table(data), _MODEL)


def pack(record: Record) -> bytes:
    import flatbuffers

    builder = flatbuffers.Builder()
    builder.Finish(_pack(builder, record, _MODEL), IDENTIFIER)
    return bytes(builder.Output())


def _resolved(kind: Any, name: str, record: Record) -> Any:
    """A union's member, or None for one that has nothing to do with pictures."""
    return kind.members.get(record.get(f"{name}_type", 0)) if isinstance(kind, Union) else kind


class _Unpacker:
    def __init__(self, size: int) -> None:
        # Offsets can point many times at one table, so a small file could unfold without end.
        self._allowance = 16 * size

    def table(self, table: Table, fields: Record) -> Record:
        record: Record = {}
        self._spend(_TABLE_BYTES)
        for field, (name, kind) in enumerate(fields.items()):
            value = self._field(table, field, _resolved(kind, name, record))
            if value or value == {}:
                self._spend(len(value) if isinstance(value, str | list) else 0)
                record[name] = value
        return record

    def _field(self, table: Table, field: int, kind: Any) -> Any:
        if kind is None:
            return None
        if kind is str:
            return table.text(field)
        if isinstance(kind, str):
            return table.scalar(field, kind)
        if isinstance(kind, dict):
            inner = table.table(field)
            return inner and self.table(inner, kind)
        if kind.element is str:
            return [self._text(text) for text in table.texts(field)]
        if isinstance(kind.element, str):
            return table.vector(field, kind.element).tolist()
        return [self.table(inner, kind.element) for inner in table.tables(field)]

    def _text(self, text: str) -> str:
        self._spend(len(text))
        return text

    def _spend(self, amount: int) -> None:
        self._allowance -= amount
        if self._allowance < 0:
            raise ValueError("it lists more than data of its size can hold")


def _pack(builder: Any, value: Any, kind: Any) -> Any:
    """Writes a text, a vector or a table, and returns its offset."""
    if kind is str:
        return builder.CreateString(value)
    if isinstance(kind, dict):
        return _pack_table(builder, value, kind)
    if isinstance(kind.element, str):
        numbers = np.array(value, f"<{kind.element}")
        builder.Prep(_ALIGNMENT, numbers.nbytes)
        return builder.CreateNumpyVector(numbers)
    offsets = [_pack(builder, item, kind.element) for item in value]
    builder.StartVector(OFFSET_SIZE, len(offsets), OFFSET_SIZE)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return builder.EndVector()


def _pack_table(builder: Any, record: Record, fields: Record) -> Any:
    kinds = {name: _resolved(fields[name], name, record) for name in record}
    offsets = {name: _pack(builder, record[name], k) for name, k in kinds.items() if not isinstance(k, str)}
    builder.StartObject(len(fields))
    for field, name in enumerate(fields):
        if name in offsets:
            builder.PrependUOffsetTRelativeSlot(field, offsets[name], 0)
        elif name in record:
            number_type = np.dtype(kinds[name]).name.title()
            getattr(builder, f"Prepend{number_type}Slot")(field, record[name], 0)
    return builder.EndObject()
