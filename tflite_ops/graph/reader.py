"""Turns the bytes of a .tflite file into a `Model`."""

import io
import math
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import schema
from tflite_ops.graph.bounds import CUT_SHORT, check_bounds
from tflite_ops.graph.model import Graph, Model, Node, Quantization, Signature, Tensor

MAX_ASSOCIATED_BYTES = 256 << 20
_PASSED_THROUGH = ("isVariable", "sparsity", "variantTensors")
_Item = TypeVar("_Item")


def read_model(data: bytes) -> Model:
    """Raises ArgumentError if the bytes are not a sound model."""
    check_bounds(data)
    try:
        return _Reader(bytes(data)).model()
    except ArgumentError as error:
        raise ArgumentError(f"broken .tflite model: {error}") from None
    except (struct.error, IndexError, OverflowError, TypeError, ValueError) as error:
        # The generated accessors check nothing, and fail in these ways on an offset that points nowhere.
        raise ArgumentError(CUT_SHORT) from error


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._root = schema.generated().Model.GetRootAs(data)
        # Offsets can point many times at one table, so a small file could unfold without end.
        self._allowance = 4 * len(data) + 4096
        self._buffers = [self._bytes(b.data, b.offset, b.size) for b in self._unpack(self._root, "Buffers")]
        self._codes = list(self._unpack(self._root, "OperatorCodes"))

    def model(self) -> Model:
        tables = [self._graph(table) for table in self._tables(self._root, "Subgraphs")]
        if not tables:
            raise ArgumentError("it has no graph")
        for signature in self._tables(self._root, "SignatureDefs"):
            graph, tensors = _item(tables, signature.SubgraphIndex(), "subgraph")
            inputs = self._positions(signature, "Inputs", tensors, graph.inputs)
            outputs = self._positions(signature, "Outputs", tensors, graph.outputs)
            graph.signatures.append(Signature(_text(signature.SignatureKey()), inputs, outputs))
        metadata = {}
        for entry in self._unpack(self._root, "Metadata"):
            content = _item(self._buffers, entry.buffer, "buffer")
            self._spend(content.size)
            metadata[_text(entry.name)] = content.tobytes()
        graphs = [graph for graph, _ in tables]
        return Model(graphs, _text(self._root.Description()), metadata, associated_files(self._data))

    def _graph(self, table: Any) -> tuple[Graph, list[Tensor]]:
        tensors = [self._tensor(source) for source in self._unpack(table, "Tensors")]
        nodes = [self._node(source, tensors) for source in self._unpack(table, "Operators")]
        inputs, outputs = (
            [_item(tensors, number, "tensor") for number in self._tables(table, side)]
            for side in ("Inputs", "Outputs")
        )
        name = _text(table.Name())
        self._spend(len(name))
        return Graph(inputs, outputs, nodes, name), tensors

    def _tensor(self, source: Any) -> Tensor:
        tensor = Tensor(self._numbers(source.shape), schema.dtype_of(source.type), _text(source.name))
        if getattr(source, "externalBuffer", 0):
            raise ArgumentError(f"the tensor {tensor.name!r} keeps its data in another file")
        if -1 in (signature := self._numbers(source.shapeSignature)):
            tensor.shape_signature = signature
        tensor.extras = {name: getattr(source, name) for name in _PASSED_THROUGH if getattr(source, name)}
        if (given := source.quantization) is not None:
            if given.details is not None:
                tensor.extras["quantization"] = given
            elif scale := self._numbers(given.scale):
                zero_point = self._numbers(given.zeroPoint)
                tensor.quantization = Quantization(scale, zero_point, given.quantizedDimension)
        if source.buffer and (raw := _item(self._buffers, source.buffer, "buffer")).size:
            tensor.data = raw if source.sparsity or tensor.dtype.names else _as_array(raw, tensor)
        return tensor

    def _node(self, source: Any, tensors: list[Tensor]) -> Node:
        code = _item(self._codes, source.opcodeIndex, "operator code")
        op = schema.enum_name("BuiltinOperator", max(code.builtinCode, code.deprecatedBuiltinCode))
        inputs, outputs, intermediates = (
            [Node.ABSENT if n == -1 else _item(tensors, n, "tensor") for n in self._numbers(numbers)]
            for numbers in (source.inputs, source.outputs, source.intermediates)
        )
        options = source.builtinOptions or source.builtinOptions2
        node = Node(op, inputs, outputs, options, None, code.version, intermediates)
        if op == "CUSTOM":
            raw = self._bytes(
                source.customOptions, source.largeCustomOptionsOffset, source.largeCustomOptionsSize
            )
            self._spend(raw.size + len(code.customCode or b""))
            node.op, node.custom_options = _text(code.customCode), raw.tobytes()
        return node

    def _positions(self, table: Any, side: str, tensors: list[Tensor], ends: list[Tensor]) -> dict[str, int]:
        self._spend(len(ends))
        positions = {tensor: position for position, tensor in enumerate(ends)}
        named = {_text(m.name): _item(tensors, m.tensorIndex, "tensor") for m in self._unpack(table, side)}
        if not all(tensor in positions for tensor in named.values()):
            raise ArgumentError(f"a signature names a tensor that is not among the graph's {side.lower()}")
        return {name: positions[tensor] for name, tensor in named.items()}

    def _tables(self, parent: Any, field: str) -> Iterator[Any]:
        count = getattr(parent, f"{field}Length")()
        self._spend(16 * count)
        return map(getattr(parent, field), range(count))

    def _unpack(self, parent: Any, field: str) -> Iterator[Any]:
        for table in self._tables(parent, field):
            unpacked = getattr(schema.generated(), f"{type(table).__name__}T").InitFromObj(table)
            self._spend(
                sum(len(value) for value in vars(unpacked).values() if isinstance(value, bytes | list))
            )
            yield unpacked

    def _numbers(self, vector: NDArray[Any] | None) -> tuple[Any, ...]:
        if vector is None:
            return ()
        self._spend(vector.size)
        return tuple(vector.tolist())

    def _bytes(self, inline: NDArray[np.uint8] | None, offset: int, size: int) -> NDArray[np.uint8]:
        # Large models keep their data after the flatbuffer. Offset 1 is the writer's placeholder.
        if offset > 1:
            return np.frombuffer(self._data, np.uint8, size, offset)
        return np.empty(0, np.uint8) if inline is None else inline

    def _spend(self, amount: int) -> None:
        self._allowance -= amount
        if self._allowance < 0:
            raise ArgumentError("it lists more than a file of its size can hold")


def _item(items: Sequence[_Item], number: int, kind: str) -> _Item:
    if not 0 <= number < len(items):
        raise ArgumentError(f"it refers to {kind} {number}, of {len(items)}")
    return items[number]


def _text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="backslashreplace")


def _as_array(raw: NDArray[np.uint8], tensor: Tensor) -> NDArray[Any]:
    size = math.prod(tensor.shape[:64]) * tensor.dtype.itemsize
    if not 0 <= size <= raw.size:
        raise ArgumentError(f"the constant {tensor.name!r} has {raw.size} bytes where its shape needs {size}")
    return raw[:size].view(tensor.dtype).reshape(tensor.shape)


def associated_files(data: bytes) -> dict[str, bytes]:
    """Label lists and the like, from the zip archive at the end of a model."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except zipfile.BadZipFile:
        return {}
    if sum(entry.file_size for entry in archive.infolist()) > MAX_ASSOCIATED_BYTES:
        raise ArgumentError(f"its associated files exceed {MAX_ASSOCIATED_BYTES >> 20} MB")
    try:
        return {entry.filename: archive.open(entry).read(entry.file_size) for entry in archive.infolist()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise ArgumentError("its associated files are damaged") from error
