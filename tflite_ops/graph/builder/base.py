"""The part of `ModelBuilder` that knows no particular op."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tflite_ops.errors import ArgumentError
from tflite_ops.graph.model import Graph, Model, Node, Quantization, Signature, Tensor
from tflite_ops.graph.schema import table, type_code
from tflite_ops.graph.writer import write_model

Value = Tensor | ArrayLike
Ints = int | Sequence[int]
_INITIAL_SIZE = 32


class BuilderBase:
    def __init__(self) -> None:
        self.graph = Graph()

    def input(
        self,
        shape: Sequence[int | None],
        dtype: DTypeLike = "float32",
        *,
        name: str = "",
        quantization: Quantization | None = None,
        initial: Sequence[int] | None = None,
    ) -> Tensor:
        """None marks a resizable axis. Until a resize it has its size in `initial`, or 1 (batch) or 32."""
        if initial is None:
            initial = [(_INITIAL_SIZE if axis else 1) if n is None else n for axis, n in enumerate(shape)]
        if len(initial) != len(shape) or any(n not in (None, i) for n, i in zip(shape, initial, strict=True)):
            raise ArgumentError(f"the initial shape {tuple(initial)} does not fit {tuple(shape)}")
        tensor = Tensor(tuple(initial), np.dtype(dtype), name or f"input_{len(self.graph.inputs)}")
        tensor.quantization = quantization
        tensor.shape_signature = _signature(initial, [n is None for n in shape])
        self.graph.inputs.append(tensor)
        return tensor

    def constant(
        self, value: ArrayLike, dtype: DTypeLike | None = None, *, quantization: Quantization | None = None
    ) -> Tensor:
        tensor = Tensor.constant(value, dtype)
        tensor.quantization = quantization
        return tensor

    def builtin(
        self,
        op: str,
        inputs: Sequence[Tensor],
        outputs: Sequence[Tensor],
        options: Any = None,
        version: int = 1,
    ) -> list[Tensor]:
        """Adds any builtin op and returns `outputs`. `options` comes from `tflite_ops.graph.table`."""
        self.graph.nodes.append(Node(op, list(inputs), list(outputs), options, version=version))
        return list(outputs)

    def custom(
        self, op: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor], options: bytes = b""
    ) -> list[Tensor]:
        """Adds any custom op, unchecked, and returns `outputs`."""
        self.graph.nodes.append(Node(op, list(inputs), list(outputs), custom_options=options))
        return list(outputs)

    def build(self, *outputs: Tensor) -> bytes:
        """The .tflite file, with these outputs and the signature "serving_default"."""
        if not outputs:
            raise ArgumentError("a model needs at least one output")
        graph = Graph(self.graph.inputs, list(outputs), self.graph.nodes)
        written = {*graph.inputs, *(tensor for node in graph.nodes for tensor in node.outputs)}
        if any(tensor.data is None and tensor not in written for tensor in graph.tensors()):
            raise ArgumentError(
                "a tensor has no value: it is not an input, constant or result of this builder"
            )
        inputs = {tensor.name: position for position, tensor in enumerate(graph.inputs)}
        if len(inputs) < len(graph.inputs):
            raise ArgumentError("two inputs have the same name")
        graph.signatures = [
            Signature("serving_default", inputs, {f"output_{n}": n for n in range(len(outputs))})
        ]
        return write_model(Model([graph]))

    def _tensor(self, value: Value, dtype: DTypeLike) -> Tensor:
        return value if isinstance(value, Tensor) else self.constant(value, dtype)

    def _shape(self, x: Tensor) -> Tensor:
        shape = Tensor((len(x.shape),), np.dtype("int32"))
        return self.builtin("SHAPE", [x], [shape], table("ShapeOptions", outType=type_code(shape.dtype)))[0]


def result(
    like: Tensor,
    shape: Sequence[int] | None = None,
    resizable: Sequence[bool] | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """An op's output. What is not given is as in `like`; a new type drops the quantization."""
    shape = like.shape if shape is None else tuple(map(int, shape))
    if min(shape, default=0) < 0:
        raise ArgumentError(f"an input of shape {like.shape} is too small: the output would be {shape}")
    return Tensor(
        shape,
        like.dtype if dtype is None else np.dtype(dtype),
        shape_signature=_signature(shape, resizable_axes(like) if resizable is None else resizable),
        quantization=like.quantization if dtype is None else None,
    )


def resizable_axes(tensor: Tensor) -> list[bool]:
    return [size is None for size in tensor.sizes]


def per_axis(name: str, value: Ints, rank: int = 2) -> tuple[int, ...]:
    sizes = tuple(value) if isinstance(value, Sequence) else (value,) * rank
    if len(sizes) != rank or not all(isinstance(size, int | np.integer) and size > 0 for size in sizes):
        raise ArgumentError(f"{name} is {value}; it must be a positive integer, or {rank} of them")
    return tuple(map(int, sizes))


def check_rank(name: str, tensor: Tensor, *ranks: int) -> None:
    if len(tensor.shape) not in ranks:
        raise ArgumentError(f"{name} has shape {tensor.shape}; it needs {' or '.join(map(str, ranks))} axes")


def _signature(shape: Sequence[int], resizable: Sequence[bool]) -> tuple[int, ...] | None:
    signature = tuple(-1 if free else size for size, free in zip(shape, resizable, strict=True))
    return signature if any(resizable) else None
