"""Gets pools and unpools past a converter that does not know them.

The converter is given the network with those layers cut out: what such a layer reads is one more output, and
what it writes is one more input. `Gaps.close` then puts our ops into the gaps.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tflite_ops.convert.frontends import Arrays
from tflite_ops.graph import Graph, Model, Node, Signature, Tensor, read_model
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions

Shape = tuple[int, ...]


def last_order(rank: int) -> Shape:
    """The permutation that moves the channels to the end. A tensor with no spatial axis stays as it is."""
    return (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))


def first_order(rank: int) -> Shape:
    return tuple(np.argsort(last_order(rank)).tolist())


def all_channels_last(arrays: Arrays) -> Arrays:
    return tuple(array.transpose(last_order(array.ndim)).copy() for array in arrays)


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


def read_runnable(data: bytes) -> Model:
    """Reads a converter's model. Raises what the runtime does if that has an op with no kernel."""
    from ai_edge_litert.interpreter import Interpreter

    Interpreter(model_content=data).allocate_tensors()
    return read_model(data)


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
        for entry in self.entries:
            if entry in converted:
                graph.replace_uses(converted[entry], entry)
        graph.sort()
        graph.prune()
        for name, tensor in zip([*outputs, *inputs], graph.outputs + graph.inputs, strict=True):
            # A layer's name stays, for the errors of later passes.
            tensor.name = tensor.name if tensor in self.entries else name
        positions = ({name: n for n, name in enumerate(ends)} for ends in (inputs, outputs))
        graph.signatures = [Signature("serving_default", *positions)]


def in_source_types(graph: Graph, inputs: Sequence[np.dtype[Any]], outputs: Sequence[np.dtype[Any]]) -> None:
    """Casts the graph's ends to the types that the source takes and returns."""
    for position, (inner, dtype) in enumerate(zip(graph.inputs, inputs, strict=True)):
        if inner.dtype != dtype:
            graph.inputs[position], inner.name = Tensor(inner.shape, dtype, inner.name), ""
            graph.nodes.insert(0, Node("CAST", [graph.inputs[position]], [inner]))
    for position, (inner, dtype) in enumerate(zip(graph.outputs, outputs, strict=True)):
        if inner.dtype != dtype:
            graph.outputs[position], inner.name = Tensor(inner.shape, dtype, inner.name), ""
            graph.nodes.append(Node("CAST", [inner], [graph.outputs[position]]))
