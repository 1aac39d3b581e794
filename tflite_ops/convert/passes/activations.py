"""Makes each activation one op, or part of the op before it."""

import copy
from collections.abc import Callable

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import activation_of, sole_reader
from tflite_ops.convert.passes.names import absorb
from tflite_ops.convert.passes.sizes import broadcasts_into
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.schema import enum_code

# Ops for which f(t * x) = t * f(x) when t > 0, as long as any constant is a factor or zero.
_HOMOGENEOUS: dict[str, Callable[..., Array]] = {
    "RELU": lambda x: np.maximum(x, 0),
    "NEG": np.negative,
    "ABS": np.abs,
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "SELECT": np.where,
    "SELECT_V2": np.where,
}
_JOINS = {"ADD", "SUB", "MAXIMUM", "SELECT", "SELECT_V2"}
# TensorFlow 1's usual spelling, relu(x) + (x - abs(x)) * slope * 0.5, is this many ops deep.
_DEPTH = 5
# Two factors that add up to 1 may miss it by a rounding.
_ROUNDING = float(np.finfo(np.float32).eps)
# Each does all that those before it do.
_RELUS = ("NONE", "RELU", "RELU6")
_TAKES_ACTIVATION = {"CONV_2D", "CONV_3D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "ADD", "SUB", "MUL"}


def join_prelus(graph: Graph) -> None:
    """Finds PRELU in any spelling: such a function is settled by its values at 1 and -1."""
    for node in graph.nodes:
        if node.op not in _JOINS or node.outputs[0].dtype != np.float32:
            continue
        output = node.outputs[0]
        for x in _ancestors(graph, node):
            above, below = (_value_at(graph, output, x, point, _DEPTH) for point in (1, -1))
            if above is None or below is None or np.any(abs(above - 1) > _ROUNDING):
                continue
            if broadcasts_into(below.shape, x.sizes):
                node.op, node.options, node.version = "PRELU", None, 1
                node.inputs = [x, Tensor.constant(-below, np.float32)]
                break


def _ancestors(graph: Graph, node: Node) -> list[Tensor]:
    """Nearest first, from two steps back: one op alone is best left as it is."""
    found: list[Tensor] = []
    level = node.inputs
    for _ in range(_DEPTH - 1):
        makers = filter(None, map(graph.producer, level))
        level = [tensor for maker in makers if maker.op in _HOMOGENEOUS for tensor in maker.inputs]
        found += [tensor for tensor in level if tensor.data is None and tensor.dtype == np.float32]
    return list(dict.fromkeys(found))


def _value_at(graph: Graph, tensor: Tensor, x: Tensor, point: int, depth: int) -> Array | None:
    """The tensor when all of `x` is `point`, if it is a homogeneous function of `x` alone."""
    if tensor is x:
        return np.array(point, np.float32)
    node = graph.producer(tensor)
    if not depth or not node or node.op not in _HOMOGENEOUS or activation_of(node) not in ("NONE", "RELU"):
        return None
    constants = [t.data for t in node.inputs if t.data is not None]
    if len(constants) != 1 if node.op == "MUL" else any(data.any() for data in constants):
        return None
    operands = [_value_at(graph, t, x, point, depth - 1) if t.data is None else t.data for t in node.inputs]
    if any(operand is None for operand in operands):
        return None
    value = _HOMOGENEOUS[node.op](*operands)
    return np.maximum(value, 0) if activation_of(node) == "RELU" else value


def shape_slopes(graph: Graph) -> None:
    """Gives a PRELU one slope per channel, in the shape that every delegate takes."""
    for node in graph.nodes:
        if node.op != "PRELU" or (slopes := node.inputs[1].data) is None or slopes.dtype != np.float32:
            continue
        sizes = node.inputs[0].sizes
        rows = slopes.reshape(-1, slopes.shape[-1] if slopes.ndim else 1)
        if len(sizes) > 1 and sizes[-1] and broadcasts_into(slopes.shape, sizes) and np.all(rows == rows[0]):
            shape = (1,) * (len(sizes) - 2) + (sizes[-1],)
            node.inputs[1] = Tensor.constant(np.broadcast_to(rows[0], shape))


def fuse_activations(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.op not in _TAKES_ACTIVATION or not node.options or node.outputs[0].dtype != np.float32:
            continue
        while (reader := sole_reader(graph, node.outputs[0])) and reader.op in _RELUS[1:]:
            if activation_of(node) not in _RELUS:
                break
            both = max(activation_of(node), reader.op, key=_RELUS.index)
            node.options = copy.copy(node.options)
            node.options.fusedActivationFunction = enum_code("ActivationFunctionType", both)
            absorb(graph, node, reader)
