"""Removes work that does not depend on the input, and tensors of zeros."""

import math

import numpy as np

from tflite_ops.convert.base.emit import Emitter, activation_of, bypass, set_sizes
from tflite_ops.convert.base.evaluate import evaluate
from tflite_ops.graph import Graph, Model, Node, Tensor

_FOLDABLE = {
    *(
        "ADD",
        "SUB",
        "MUL",
        "DIV",
        "FLOOR_DIV",
        "FLOOR_MOD",
        "MAXIMUM",
        "MINIMUM",
        "NEG",
        "CAST",
        "REDUCE_PROD",
    ),
    *("RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE", "PACK", "UNPACK", "CONCATENATION", "GATHER", "PAD"),
    *("SLICE", "STRIDED_SLICE", "REVERSE_V2", "RANGE", "FILL", "BROADCAST_TO", "SQRT", "RSQRT"),
}
# A fold may grow the file by this many elements.
_GROWTH = 16


def fold_constants(graph: Graph) -> None:
    for node in list(graph.nodes):
        if any(tensor in graph.outputs for tensor in node.outputs):
            continue
        if node.op == "SHAPE" and None not in node.inputs[0].sizes:
            values = [np.array(node.inputs[0].shape, node.outputs[0].dtype)]
        elif node.op in _FOLDABLE and all(map(_is_plain_constant, node.inputs)):
            alone = Graph([], node.outputs, [node])
            values = list(evaluate(Model([alone]), alone, (), node.outputs).values())
            if sum(value.size for value in values) > sum(math.prod(t.shape) for t in node.inputs) + _GROWTH:
                continue
        else:
            continue
        for tensor, value in zip(node.outputs, values, strict=True):
            set_sizes(tensor, value.shape).data = value
        graph.nodes.remove(node)


def _is_plain_constant(tensor: Tensor) -> bool:
    return (
        tensor.data is not None and not tensor.quantization and not tensor.extras and not tensor.dtype.names
    )


def remove_zeros(graph: Graph) -> None:
    """Concatenated zeros become a PAD, and added zeros go."""
    for node in list(graph.nodes):
        if node.op not in ("CONCATENATION", "ADD") or activation_of(node) != "NONE":
            continue
        real = [tensor for tensor in node.inputs if not _is_zeros(graph, tensor)]
        if len(real) != 1 or len(node.inputs) == 1 or node.outputs[0].quantization:
            continue
        if node.op == "CONCATENATION":
            _pad_instead(graph, node, real[0])
        elif real[0].sizes == node.outputs[0].sizes:
            bypass(graph, node.outputs[0], real[0])


def _is_zeros(graph: Graph, tensor: Tensor) -> bool:
    if tensor.data is not None:
        return _is_plain_constant(tensor) and not tensor.data.any()
    node = graph.producer(tensor)
    if node and node.op == "MUL":
        return any(_is_zeros(graph, factor) for factor in node.inputs if factor.data is None)
    if node and node.op in ("FILL", "BROADCAST_TO", "TRANSPOSE", "RESHAPE", "GATHER_ND"):
        return _is_zeros(graph, node.inputs[node.op == "FILL"])
    return node is not None and node.op == "ZEROS_LIKE"


def _pad_instead(graph: Graph, node: Node, real: Tensor) -> None:
    axis, position = node.options.axis, node.inputs.index(real)
    sides = node.inputs[:position], node.inputs[position + 1 :]
    if any(tensor.sizes[axis] is None for side in sides for tensor in side):
        return
    margins = [(0, 0)] * len(real.shape)
    before, after = (sum(tensor.shape[axis] for tensor in side) for side in sides)
    margins[axis] = before, after
    if before or after:
        emit = Emitter()
        emit.replace(graph, node, [emit.pad(real, margins)])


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
