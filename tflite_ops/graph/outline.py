"""A quick look at a .tflite file, which needs no schema installed and copies no weights."""

import functools
import math
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import fields
from tflite_ops.graph.bounds import CUT_SHORT, check_bounds
from tflite_ops.graph.fields import (
    BufferField,
    CodeField,
    GraphField,
    MetadataField,
    ModelField,
    NodeField,
    QuantizationField,
    TensorField,
)
from tflite_ops.graph.flatbuffer import Data, Table
from tflite_ops.graph.model import Graph, Model, Node, Quantization, Tensor
from tflite_ops.graph.schema import dtype_named


def read_outline(data: Data) -> Model:
    """The graphs and the metadata, for reading only. Raises ArgumentError if they are not sound.

    Unlike `read_model` it leaves out signatures, versions, associated files and the options that
    `fields.OPTIONS` does not list. A sparse constant, or one of a type that NumPy lacks, has no `data`.
    """
    check_bounds(data)
    try:
        return _Outliner(data).model()
    except (LookupError, OverflowError, ValueError) as error:
        raise ArgumentError(CUT_SHORT) from error


class _Outliner:
    def __init__(self, data: Data) -> None:
        self._data = data
        self._root = Table(data)
        self._buffers = self._root.tables(ModelField.BUFFERS)
        self._ops = [_op(code) for code in self._root.tables(ModelField.CODES)]
        # Offsets can point many times at one long vector, so a small file could unfold without end.
        self._allowance = 4 * len(data)

    def model(self) -> Model:
        graphs = [self._graph(table) for table in self._root.tables(ModelField.GRAPHS)]
        if not graphs:
            raise ValueError("no graph")
        metadata = {}
        for entry in self._root.tables(ModelField.METADATA):
            content = self._buffer(entry.scalar(MetadataField.BUFFER, "I"))
            metadata[self._text(entry, MetadataField.NAME)] = self._counted(content).tobytes()
        return Model(graphs, self._root.text(ModelField.DESCRIPTION), metadata)

    def _graph(self, table: Table) -> Graph:
        tensors = dict(enumerate(map(self._tensor, table.tables(GraphField.TENSORS))))
        tensors[-1] = Node.ABSENT
        return Graph(
            inputs=[tensors[number] for number in self._numbers(table, GraphField.INPUTS)],
            outputs=[tensors[number] for number in self._numbers(table, GraphField.OUTPUTS)],
            nodes=[self._node(node, tensors) for node in table.tables(GraphField.NODES)],
            name=self._text(table, GraphField.NAME),
        )

    def _tensor(self, table: Table) -> Tensor:
        shape = self._numbers(table, TensorField.SHAPE)
        tensor = Tensor(
            shape, _dtype(table.scalar(TensorField.TYPE, "b")), self._text(table, TensorField.NAME)
        )
        if -1 in (signature := self._numbers(table, TensorField.SHAPE_SIGNATURE)):
            tensor.shape_signature = signature
        if quantization := table.table(TensorField.QUANTIZATION):
            tensor.quantization = self._quantization(quantization)
        if number := table.scalar(TensorField.BUFFER, "I"):
            raw = self._buffer(number)
            if (
                raw.size
                and not tensor.dtype.names
                and raw.size == math.prod(shape[:64]) * tensor.dtype.itemsize
            ):
                tensor.data = raw.view(tensor.dtype).reshape(shape)
        return tensor

    def _quantization(self, table: Table) -> Quantization | None:
        scale = self._numbers(table, QuantizationField.SCALE, "f")
        zero_point = self._numbers(table, QuantizationField.ZERO_POINT, "q")
        return Quantization(scale, zero_point, table.scalar(QuantizationField.AXIS, "i")) if scale else None

    def _node(self, table: Table, tensors: dict[int, Tensor]) -> Node:
        op, is_custom = self._ops[table.scalar(NodeField.CODE, "I")]
        inputs = [tensors[number] for number in self._numbers(table, NodeField.INPUTS)]
        outputs = [tensors[number] for number in self._numbers(table, NodeField.OUTPUTS)]
        node = Node(op, inputs, outputs)
        if is_custom:
            node.custom_options = self._counted(table.vector(NodeField.CUSTOM_OPTIONS, "B")).tobytes()
        elif op in fields.OPTIONS and (options := table.table(NodeField.OPTIONS)):
            node.options = self._options(options, fields.OPTIONS[op])
        return node

    def _options(self, table: Table, options: tuple[fields.Option, ...]) -> SimpleNamespace:
        found = {}
        for field, (name, kind, default) in enumerate(options):
            is_vector = kind == fields.VECTOR
            found[name] = self._numbers(table, field) if is_vector else table.scalar(field, kind, default)
        return SimpleNamespace(**found)

    def _buffer(self, number: int) -> NDArray[np.uint8]:
        buffer = self._buffers[number]
        # Large models keep their data after the flatbuffer. Offset 1 is the writer's placeholder.
        if (offset := buffer.scalar(BufferField.OFFSET, "Q")) > 1:
            return np.frombuffer(self._data, np.uint8, buffer.scalar(BufferField.SIZE, "Q"), offset)
        return buffer.vector(BufferField.DATA, "B")

    def _numbers(self, table: Table, field: int, kind: str = "i") -> tuple[Any, ...]:
        return tuple(self._counted(table.vector(field, kind)).tolist())

    def _text(self, table: Table, field: int) -> str:
        text = table.text(field)
        self._spend(len(text))
        return text

    def _counted(self, vector: NDArray[Any]) -> NDArray[Any]:
        self._spend(vector.size)
        return vector

    def _spend(self, amount: int) -> None:
        self._allowance -= amount
        if self._allowance < 0:
            raise ValueError("it lists more than a file of its size can hold")


def _op(code: Table) -> tuple[str, bool]:
    """An op's name, and whether it is a custom one."""
    number = max(code.scalar(CodeField.SHORT_BUILTIN, "b"), code.scalar(CodeField.BUILTIN, "i"))
    name = fields.BUILTIN_OPS.get(number, f"BUILTIN_{number}")
    return (code.text(CodeField.CUSTOM_NAME), True) if name == "CUSTOM" else (name, False)


@functools.cache
def _dtype(code: int) -> np.dtype[Any]:
    return dtype_named(fields.TENSOR_TYPES.get(code, f"TYPE_{code}"))
