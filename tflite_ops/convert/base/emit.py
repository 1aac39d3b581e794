"""Writes the nodes that take another's place."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tflite_ops.graph import Graph, Node, Tensor, table
from tflite_ops.graph.options import TRANSPOSE_CONV_BIAS
from tflite_ops.graph.schema import enum_code, enum_name, type_code

Sizes = Sequence[int | None]
WITH_WEIGHTS = (
    "CONV_2D",
    "DEPTHWISE_CONV_2D",
    "CONV_3D",
    "TRANSPOSE_CONV",
    "FULLY_CONNECTED",
    "CONV_3D_TRANSPOSE",
    TRANSPOSE_CONV_BIAS,
)
_WITH_ACTIVATION = {"ADD": "AddOptions", "SUB": "SubOptions", "MUL": "MulOptions"}


def set_sizes(tensor: Tensor, sizes: Sizes) -> Tensor:
    """The inverse of `Tensor.sizes`."""
    tensor.shape = tuple(1 if size is None else size for size in sizes)
    tensor.shape_signature = tuple(-1 if size is None else size for size in sizes) if None in sizes else None
    return tensor


def activation_of(node: Node) -> str:
    """The name of the activation that is fused into a builtin, such as "NONE" or "RELU"."""
    return enum_name("ActivationFunctionType", getattr(node.options, "fusedActivationFunction", 0))


def name_after(node: Node, layer: str) -> None:
    """Its weights get the name too, since passes rename an output that ends the model or takes in a RELU."""
    for tensor in node.outputs:
        tensor.name = layer
    if node.op in WITH_WEIGHTS and node.inputs[1].data is not None:
        # Layers may share their weights.
        node.inputs[1] = replace(node.inputs[1], name=layer)


def sole_reader(graph: Graph, tensor: Tensor) -> Node | None:
    readers = graph.readers(tensor)
    return readers[0] if len(readers) == 1 and tensor not in graph.outputs else None


def bypass(graph: Graph, old: Tensor, new: Tensor) -> None:
    """Uses `new` for `old`, which has the same value. A graph output keeps its name and its own tensor."""
    if old not in graph.outputs:
        graph.replace_uses(old, new)
    elif new not in graph.outputs and graph.producer(new):
        new.name = old.name
        graph.replace_uses(old, new)


@dataclass(frozen=True)
class OpenSize:
    """A size that only the running model knows. Arithmetic on it emits nodes, so one formula serves both."""

    emit: Emitter
    scalar: Tensor

    def combine(self, op: str, other: Size) -> OpenSize:
        return OpenSize(self.emit, self.emit.binary(op, self.scalar, other))

    def __add__(self, other: Size) -> OpenSize:
        return self if other == 0 else self.combine("ADD", other)

    def __sub__(self, other: Size) -> OpenSize:
        return self if other == 0 else self.combine("SUB", other)

    def __rsub__(self, other: int) -> OpenSize:
        return self * -1 + other

    def __mul__(self, other: Size) -> OpenSize:
        return self if other == 1 else self.combine("MUL", other)

    def __floordiv__(self, other: int) -> OpenSize:
        return self if other == 1 else self.combine("FLOOR_DIV", other)

    __radd__ = __add__
    __rmul__ = __mul__


Size = int | OpenSize
Operand = Tensor | OpenSize | ArrayLike


def at_least(size: Size, least: int) -> Size:
    return size.combine("MAXIMUM", least) if isinstance(size, OpenSize) else max(size, least)


def known(sizes: Sequence[Size]) -> list[int | None]:
    return [None if isinstance(size, OpenSize) else size for size in sizes]


class Emitter:
    """Collects new nodes. Each method returns its node's output."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def op(
        self,
        name: str,
        inputs: Sequence[Tensor],
        sizes: Sizes | None = None,
        dtype: DTypeLike | None = None,
        options: Any = None,
    ) -> Tensor:
        """The output has the first input's sizes and type unless others are given."""
        output = Tensor((), np.dtype(dtype or inputs[0].dtype))
        if output.dtype == inputs[0].dtype:
            output.quantization = inputs[0].quantization
        set_sizes(output, inputs[0].sizes if sizes is None else sizes)
        self.nodes.append(Node(name, list(inputs), [output], options))
        return output

    def replace(self, graph: Graph, old: Node, results: Sequence[Tensor]) -> None:
        """Puts the nodes where `old` was. They write `results` into its output tensors."""
        renamed = dict(zip(results, old.outputs, strict=False))
        for node in self.nodes:
            node.inputs = [renamed.get(tensor, tensor) for tensor in node.inputs]
            node.outputs = [renamed.get(tensor, tensor) for tensor in node.outputs]
        graph.replace(old, self.nodes)

    def binary(self, op: str, left: Tensor, right: Operand, activation: str = "NONE") -> Tensor:
        other = as_tensor(right, left.dtype)
        pairs = zip_longest(left.sizes[::-1], other.sizes[::-1], fillvalue=1)
        sizes = [b if a == 1 else a for a, b in pairs][::-1]
        options = None
        if op in _WITH_ACTIVATION:
            code = enum_code("ActivationFunctionType", activation)
            options = table(_WITH_ACTIVATION[op], fusedActivationFunction=code)
        return self.op(op, [left, other], sizes, bool if op == "EQUAL" else None, options)

    def select(self, condition: Tensor, chosen: Tensor, otherwise: Operand) -> Tensor:
        inputs = [condition, chosen, as_tensor(otherwise, chosen.dtype)]
        return self.op("SELECT_V2", inputs, dtype=chosen.dtype)

    def cast(self, x: Tensor, dtype: DTypeLike) -> Tensor:
        return x if x.dtype == dtype else self.op("CAST", [x], dtype=dtype)

    def gather(self, vector: Tensor, positions: Tensor) -> Tensor:
        return self.op("GATHER", [vector, positions], positions.sizes, options=table("GatherOptions"))

    def reshape(self, x: Tensor, sizes: Sequence[Size | None]) -> Tensor:
        """One size may be None, for what is left."""
        shape = self.vector([-1 if size is None else size for size in sizes])
        return self.op("RESHAPE", [x, shape], [None if isinstance(s, OpenSize) else s for s in sizes])

    def flatten(self, x: Tensor) -> Tensor:
        return self.reshape(x, [None if None in x.sizes else math.prod(x.shape)])

    def pad(self, x: Tensor, margins: Sequence[tuple[Size, Size]], value: float = 0) -> Tensor:
        amounts = [amount for margin in margins for amount in margin]
        if all(amount == 0 for amount in amounts):
            return x
        sizes = [
            size + before + after if size and isinstance(before, int) and isinstance(after, int) else None
            for size, (before, after) in zip(x.sizes, margins, strict=True)
        ]
        paddings = self.vector(amounts)
        if paddings.data is None:
            paddings = self.reshape(paddings, (len(margins), 2))
        else:
            paddings = Tensor.constant(paddings.data.reshape(-1, 2))
        if value == 0:
            return self.op("PAD", [x, paddings], sizes)
        return self.op("PADV2", [x, paddings, Tensor.constant(value, x.dtype)], sizes)

    def slice(self, x: Tensor, begin: Sequence[int], sizes: Sizes) -> Tensor:
        """A size of None takes the rest of the axis."""
        if tuple(sizes) == x.sizes:
            return x
        if None not in sizes:
            return self.op("SLICE", [x, self.vector(begin), as_tensor(np.array(sizes))], sizes)
        # SLICE would make its output a dynamic tensor, which keeps delegates out.
        end = [start + (size or 0) for start, size in zip(begin, sizes, strict=True)]
        to_the_end = sum((size is None) << axis for axis, size in enumerate(sizes))
        inputs = [x, self.vector(begin), self.vector(end), self.vector([1] * len(end))]
        return self.op(
            "STRIDED_SLICE", inputs, sizes, options=table("StridedSliceOptions", endMask=to_the_end)
        )

    def shape_of(self, x: Tensor) -> Tensor:
        options = table("ShapeOptions", outType=type_code(np.dtype(np.int32)))
        return self.op("SHAPE", [x], [len(x.sizes)], np.int32, options)

    def sizes_of(self, x: Tensor) -> list[Size]:
        shape = None
        sizes: list[Size] = []
        for axis, size in enumerate(x.sizes):
            if size is not None:
                sizes.append(size)
                continue
            shape = shape or self.shape_of(x)
            sizes.append(OpenSize(self, self.gather(shape, as_tensor(axis))))
        return sizes

    def vector(self, sizes: Sequence[Size]) -> Tensor:
        if None not in known(sizes):
            return Tensor.constant(np.array(sizes), np.int32)
        # Runtimes evaluate these while they allocate. After a PACK, every tensor would be dynamic.
        parts = [self.reshape(s.scalar, [1]) if isinstance(s, OpenSize) else as_tensor([s]) for s in sizes]
        return self.op("CONCATENATION", parts, [len(sizes)], options=table("ConcatenationOptions"))

    def count_to(self, count: Size) -> Tensor:
        """0, 1, ... `count` - 1, made when the model runs so that it takes no room in the file."""
        return self.op("RANGE", [as_tensor(0), as_tensor(count), as_tensor(1)], known([count]))


def as_tensor(value: Operand, dtype: DTypeLike = np.int32) -> Tensor:
    if isinstance(value, OpenSize):
        return value.scalar
    return value if isinstance(value, Tensor) else Tensor.constant(value, dtype)
