"""Removes work that does not depend on the input, and reshapes that do none."""

import math

import numpy as np

from tflite_ops.convert.base.emit import bypass, set_sizes
from tflite_ops.convert.base.evaluate import evaluate
from tflite_ops.graph import Graph, Model, Tensor

_FOLDABLE = {
    *("ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "NEG", "SQRT", "RSQRT"),
    *("RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE", "PACK", "UNPACK", "CONCATENATION", "GATHER", "PAD"),
    *("SLICE", "STRIDED_SLICE", "REVERSE_V2", "RANGE", "FILL", "BROADCAST_TO", "CAST", "REDUCE_PROD"),
}
# A fold may grow the file by this many elements.
_GROWTH = 16


def fold_constants(graph: Graph) -> None:
    for node in list(graph.nodes):
        if any(tensor in graph.outputs for tensor in node.outputs):
            continue
        if node.op == "SHAPE" and None not in node.inputs[0].sizes:
            values = [np.array(node.inputs[0].shape, node.outputs[0].dtype)]
        elif node.op in _FOLDABLE and all(map(is_plain_constant, node.inputs)):
            alone = Graph([], node.outputs, [node])
            values = list(evaluate(Model([alone]), alone, (), node.outputs).values())
            if sum(value.size for value in values) > sum(math.prod(t.shape) for t in node.inputs) + _GROWTH:
                continue
        else:
            continue
        for tensor, value in zip(node.outputs, values, strict=True):
            set_sizes(tensor, value.shape).data = value
        graph.nodes.remove(node)


def is_plain_constant(tensor: Tensor) -> bool:
    return (
        tensor.data is not None and not tensor.quantization and not tensor.extras and not tensor.dtype.names
    )


def remove_reshapes(graph: Graph) -> None:
    """Joins reshapes that follow one another, and drops those that change nothing."""
    for node in graph.nodes:
        if node.op != "RESHAPE":
            continue
        if (previous := graph.producer(node.inputs[0])) and previous.op == "RESHAPE":
            node.inputs[0] = previous.inputs[0]
        sizes = node.outputs[0].sizes
        if node.inputs[0].sizes == sizes and sizes.count(None) < 2:
            bypass(graph, node.outputs[0], node.inputs[0])
