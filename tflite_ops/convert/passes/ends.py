"""Gives a graph the inputs and outputs that its caller expects."""

import numpy as np

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.layout import Ends, Shape, first_order, last_order
from tflite_ops.convert.passes import simplify
from tflite_ops.graph import Graph, Tensor


def fit_ends(graph: Graph, ends: Ends) -> None:
    """Gives a closed graph's ends their names, the source's types, and its layout unless `channels_last`.

    Converters are always asked for channels-last, since they scatter the transposes of any other layout.
    """
    # With the outer transposes in place, the passes would push them into the network.
    simplify(graph)
    before, after = Emitter(), Emitter()
    for position, (inner, dtype) in enumerate(zip(graph.inputs, ends.input_types, strict=True)):
        rank = 0 if ends.channels_last else len(inner.shape)
        graph.inputs[position] = Tensor(
            tuple(inner.shape[a] for a in first_order(rank)) or inner.shape, dtype
        )
        graph.replace_uses(
            inner, _transpose(before, before.cast(graph.inputs[position], inner.dtype), last_order(rank))
        )
    for position, (inner, dtype) in enumerate(zip(graph.outputs, ends.output_types, strict=True)):
        rank = 0 if ends.channels_last else len(inner.shape)
        graph.outputs[position] = after.cast(_transpose(after, inner, first_order(rank)), dtype)
    graph.nodes = before.nodes + graph.nodes + after.nodes
    [signature] = graph.signatures
    for tensors, names in (graph.outputs, signature.outputs), (graph.inputs, signature.inputs):
        for name, position in names.items():
            tensors[position].name = name


def _transpose(emit: Emitter, x: Tensor, order: Shape) -> Tensor:
    if list(order) == sorted(order):
        return x
    return emit.op("TRANSPOSE", [x, Tensor.constant(order, np.int32)], [x.sizes[axis] for axis in order])
