"""Checks that a .tflite file's offsets stay inside it, with no schema installed.

tflite-runtime 2.14 follows offsets unchecked, and so crashes on a download that was cut short.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from tflite_ops.errors import ArgumentError
from tflite_ops.graph.fields import (
    BufferField,
    CodeField,
    GraphField,
    MetadataField,
    ModelField,
    NodeField,
    QuantizationField,
    SignatureField,
    TensorField,
)
from tflite_ops.graph.flatbuffer import OFFSET_SIZE, Data, Table
from tflite_ops.graph.schema import IDENTIFIER

CUT_SHORT = "broken .tflite model: it is cut short or damaged"
_BYTES, _INT32, _INT64, _FLOAT32 = "B", "i", "q", "f"


@dataclass(frozen=True)
class _Pointers:
    """The fields of one kind of table that point somewhere."""

    vectors: dict[int, str] = field(default_factory=dict)
    tables: dict[int, _Pointers] = field(default_factory=dict)
    lists_of_tables: dict[int, _Pointers] = field(default_factory=dict)


# An entry of the metadata, or an input or output of a signature.
_NAMED = _Pointers(vectors={MetadataField.NAME: _BYTES})
_QUANTIZATION = _Pointers(
    vectors={
        QuantizationField.MIN: _FLOAT32,
        QuantizationField.MAX: _FLOAT32,
        QuantizationField.SCALE: _FLOAT32,
        QuantizationField.ZERO_POINT: _INT64,
    }
)
_TENSOR = _Pointers(
    vectors={TensorField.SHAPE: _INT32, TensorField.NAME: _BYTES, TensorField.SHAPE_SIGNATURE: _INT32},
    tables={TensorField.QUANTIZATION: _QUANTIZATION},
)
_NODE = _Pointers(
    vectors={
        NodeField.INPUTS: _INT32,
        NodeField.OUTPUTS: _INT32,
        NodeField.INTERMEDIATES: _INT32,
        NodeField.CUSTOM_OPTIONS: _BYTES,
    },
    tables={NodeField.OPTIONS: _Pointers(), NodeField.OPTIONS_2: _Pointers()},
)
_GRAPH = _Pointers(
    vectors={GraphField.INPUTS: _INT32, GraphField.OUTPUTS: _INT32, GraphField.NAME: _BYTES},
    lists_of_tables={GraphField.TENSORS: _TENSOR, GraphField.NODES: _NODE},
)
_SIGNATURE = _Pointers(
    vectors={SignatureField.KEY: _BYTES},
    lists_of_tables={SignatureField.INPUTS: _NAMED, SignatureField.OUTPUTS: _NAMED},
)
_MODEL = _Pointers(
    vectors={ModelField.DESCRIPTION: _BYTES},
    lists_of_tables={
        ModelField.CODES: _Pointers(vectors={CodeField.CUSTOM_NAME: _BYTES}),
        ModelField.GRAPHS: _GRAPH,
        ModelField.BUFFERS: _Pointers(vectors={BufferField.DATA: _BYTES}),
        ModelField.METADATA: _NAMED,
        ModelField.SIGNATURES: _SIGNATURE,
    },
)


def check_bounds(data: Data) -> None:
    if data[OFFSET_SIZE : OFFSET_SIZE + len(IDENTIFIER)] != IDENTIFIER:
        raise ArgumentError("not a .tflite model: the TFL3 mark is missing")
    # To follow more offsets than the file has room for means that tables are being visited again.
    most_offsets = len(data) // OFFSET_SIZE
    try:
        is_sound = all(count < most_offsets for count, _ in enumerate(_visit(Table(data), _MODEL)))
    except ValueError:
        is_sound = False
    if not is_sound:
        raise ArgumentError(CUT_SHORT)


def _visit(table: Table, pointers: _Pointers) -> Iterator[object]:
    """Yields a table and everything that it leads to. Raises ValueError at the first that does not fit."""
    yield table
    for number, kind in pointers.vectors.items():
        if (vector := table.vector(number, kind)).size:
            yield vector
    for number, inner in pointers.tables.items():
        if child := table.table(number):
            yield from _visit(child, inner)
    for number, inner in pointers.lists_of_tables.items():
        for child in table.tables(number):
            yield from _visit(child, inner)
