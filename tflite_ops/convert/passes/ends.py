"""Gives a graph the inputs and outputs that its caller expects."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from tflite_ops.convert.base.emit import Emitter, set_sizes
from tflite_ops.convert.base.layout import Ends, Shape, end_order, inverse
from tflite_ops.convert.passes import simplify
from tflite_ops.graph import Graph, Tensor


def fit_ends(graph: Graph, ends: Ends) -> None:
    """Gives a closed graph's ends their names, the source's types, and its layout unless `channels_last`.

    Converters are always asked for channels-last, since they scatter the transposes of any other layout.
    """
    # With the outer transposes in place, the passes would push them into the network.
    simplify(graph)
    ranks = [len(tensor.shape) for tensor in graph.inputs]

    def order_of(inner: Tensor) -> Shape:
        rank = len(inner.shape)
        return tuple(range(rank)) if ends.channels_last else end_order(rank, ranks)

    before, after = Emitter(), Emitter()
    for position, (inner, dtype) in enumerate(zip(graph.inputs, ends.input_types, strict=True)):
        outer = _like(inner, inverse(order_of(inner)), Tensor((), dtype))
        graph.inputs[position] = outer
        graph.replace_uses(inner, _transpose(before, _cast(before, outer, inner.dtype), order_of(inner)))
    for position, (inner, dtype) in enumerate(zip(graph.outputs, ends.output_types, strict=True)):
        graph.outputs[position] = _cast(after, _transpose(after, inner, inverse(order_of(inner))), dtype)
    graph.nodes = before.nodes + graph.nodes + after.nodes
    [signature] = graph.signatures
    for tensors, names in (graph.outputs, signature.outputs), (graph.inputs, signature.inputs):
        for name, position in names.items():
            tensors[position].name = name


def _like(x: Tensor, order: Sequence[int], result: Tensor) -> Tensor:
    """Gives `result` the axes of `x` in another order. An open one keeps its size until a resize."""
    set_sizes(result, [x.sizes[axis] for axis in order])
    result.shape = tuple(x.shape[axis] for axis in order)
    return result


def _cast(emit: Emitter, x: Tensor, dtype: DTypeLike) -> Tensor:
    return x if x.dtype == dtype else _like(x, range(len(x.shape)), emit.cast(x, dtype))


def _transpose(emit: Emitter, x: Tensor, order: Shape) -> Tensor:
    if list(order) == sorted(order):
        return x
    return _like(x, order, emit.op("TRANSPOSE", [x, Tensor.constant(order, np.int32)]))
