"""Gets pools and unpools past a converter that does not know them.

The converter is given the network with those layers cut out: what such a layer reads is one more output, and
what it writes is one more input. `Gaps.close` then puts our ops into the gaps.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.layout import Shape, last_order
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Node, Signature, Tensor, table
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions
from tflite_ops.graph.schema import enum_code


def all_channels_last(arrays: Arrays) -> Arrays:
    return tuple(array.transpose(last_order(array.ndim)).copy() for array in arrays)


def with_float_types(arrays: Arrays, dtypes: Sequence[np.dtype[Any]]) -> Arrays:
    """Float arrays in the float types that the source takes, since NumPy makes float64 unasked."""
    if len(arrays) != len(dtypes):
        raise ArgumentError(f"the model takes {len(dtypes)} inputs, not {len(arrays)}")
    pairs = zip(arrays, dtypes, strict=True)
    return tuple(
        x.astype(dtype, copy=False) if x.dtype.kind == dtype.kind == "f" else x for x, dtype in pairs
    )


def as_images(shape: Sequence[int]) -> Shape:
    """A channels-first shape, with a lone spatial axis made a row, since TFLite convolves only images."""
    return (*shape[:2], 1, shape[2]) if len(shape) == 3 else tuple(shape)


def _channels_last(shape: Shape) -> Shape:
    return (shape[0], *shape[2:], shape[1])


def pool_options(
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    before: Sequence[int],
    after: Sequence[int],
    ceil_mode: bool,
) -> MaxPoolOptions:
    """The options for an input that `as_images` has shaped."""

    def lifted(sizes: Sequence[int], neutral: int) -> Shape:
        return (neutral, *sizes) if len(sizes) == 1 else tuple(sizes)

    return MaxPoolOptions(
        lifted(kernel, 1),
        lifted(stride, 1),
        lifted(dilation, 1),
        "explicit" if any([*before, *after]) else "valid",
        lifted(before, 0),
        lifted(after, 0),
        index="plane",
        ceil_mode=ceil_mode,
    )


class Gaps:
    """The nodes that were cut out. Methods take channels-first shapes; the tensors are channels-last."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._pools: dict[Tensor, MaxPoolOptions] = {}
        self.exits: list[Tensor] = []
        """What the converter's model must return for the nodes to read."""

    @property
    def entries(self) -> list[Tensor]:
        """What the nodes write, which the converter's model takes as inputs."""
        return [tensor for node in self._nodes for tensor in node.outputs]

    def exit(self, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
        self.exits.append(Tensor(_channels_last(shape), dtype))
        return self.exits[-1]

    def pool(self, layer: str, x: Tensor, options: MaxPoolOptions) -> Node:
        shape = (x.shape[0], *options.pooled_size(x.shape[1:-1]), x.shape[-1])
        values, indices = Tensor(shape, x.dtype, layer), Tensor(shape, np.dtype("int64"), f"{layer}/indices")
        self._pools[indices] = options
        self._nodes.append(Node(OWN_POOL, [x], [values, indices], custom_options=options.encode()))
        return self._nodes[-1]

    def unpool(self, layer: str, values: Tensor, indices: Tensor, size: Shape, overlap: str = "last") -> Node:
        # Plane indices need no window. The pool's own is the one in which they can be narrowed.
        pool = self._pools.get(indices, MaxPoolOptions((1,) * len(size), index="plane"))
        window = {key: value for key, value in vars(pool).items() if key != "ceil_mode"}
        options = MaxUnpoolOptions(**window, overlap=overlap, output_size=size)
        y = Tensor((values.shape[0], *size, values.shape[-1]), values.dtype, layer)
        self._nodes.append(Node(OWN_UNPOOL, [values, indices], [y], custom_options=options.encode()))
        return self._nodes[-1]

    def transposed_convolution(self, layer: str, x: Tensor, weights: Array, stride: Shape) -> Node:
        """A 3D one with no padding and no bias. `weights` are [in, out, depth, height, width]."""
        sizes = [(n - 1) * s + k for n, s, k in zip(x.shape[1:-1], stride, weights.shape[2:], strict=True)]
        y = Tensor((x.shape[0], *sizes, weights.shape[1]), x.dtype, layer)
        inputs = [Tensor.constant(y.shape, np.int32), Tensor.constant(weights.transpose(2, 3, 4, 1, 0)), x]
        strides = dict(zip(("strideD", "strideH", "strideW"), stride, strict=True))
        options = table("Conv3DOptions", padding=enum_code("Padding", "VALID"), **strides)
        self._nodes.append(Node("CONV_3D_TRANSPOSE", inputs, [y], options))
        return self._nodes[-1]

    def close(
        self,
        graph: Graph,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
        converted: Mapping[Tensor, Tensor],
    ) -> None:
        """Completes `graph`, given the source's ends in it and its tensor for each exit and used entry."""
        graph.inputs, graph.outputs = list(inputs.values()), list(outputs.values())
        for node in self._nodes:
            node.inputs = [converted[tensor] if tensor in self.exits else tensor for tensor in node.inputs]
        graph.nodes += self._nodes
        casts = Emitter()
        for entry in self.entries:
            if entry in converted:
                graph.replace_uses(converted[entry], casts.cast(entry, converted[entry].dtype))
        graph.nodes += casts.nodes
        graph.sort()
        graph.prune()
        positions = ({name: n for n, name in enumerate(ends)} for ends in (inputs, outputs))
        graph.signatures = [Signature("serving_default", *positions)]
