"""Removes work that changes nothing: added zeros, factors of one, and a dropout that keeps everything."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from tflite_ops.convert.base.emit import Emitter, activation_of, bypass
from tflite_ops.convert.passes.constants import is_plain_constant
from tflite_ops.convert.passes.sizes import OpenSizes, broadcasts_into
from tflite_ops.graph import Graph, Node, Tensor

_NEUTRAL = {"ADD": 0, "MUL": 1}
# The position of the input whose values fill the output.
_COPIES = {"FILL": 1, **dict.fromkeys(("BROADCAST_TO", "TRANSPOSE", "RESHAPE", "GATHER_ND"), 0)}
# Ops that are monotonic in each input, so that their extremes come from those of their inputs.
_MONOTONIC: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "FLOOR": np.floor,
    "GREATER_EQUAL": np.greater_equal,
}
# RANDOM_UNIFORM fills the 23 bits of a number from 1 to 2, and takes away 1.
_UNIFORM_RANGE = np.float32(0), 1 - np.finfo(np.float32).eps


class Bounds:
    """The least and the greatest value of each tensor that is made of constants and noise."""

    def __init__(self, graph: Graph) -> None:
        self._known: dict[Tensor, tuple[Any, Any]] = {}
        for node in graph.nodes:
            if node.outputs and not node.outputs[0].quantization and (bounds := self._of_output(node)):
                self._known[node.outputs[0]] = bounds

    def is_all(self, tensor: Tensor, value: float) -> bool:
        return self._of(tensor) == (value, value)

    def _of(self, tensor: Tensor) -> tuple[Any, Any] | None:
        if tensor.data is not None and is_plain_constant(tensor) and tensor.dtype.kind in "biuf":
            return (tensor.data.min(), tensor.data.max()) if tensor.data.size else (0, 0)
        return self._known.get(tensor)

    def _of_output(self, node: Node) -> tuple[Any, Any] | None:
        if node.op == "RANDOM_UNIFORM":
            return _UNIFORM_RANGE
        if node.op == "ZEROS_LIKE" or (node.op == "MUL" and any(self.is_all(x, 0) for x in node.inputs)):
            return 0, 0
        if node.op in _COPIES or (node.op == "CAST" and node.inputs[0].dtype == bool):
            return self._of(node.inputs[_COPIES.get(node.op, 0)])
        if node.op not in _MONOTONIC or node.inputs[0].dtype != np.float32 or activation_of(node) != "NONE":
            return None
        operands = [bounds for x in node.inputs if (bounds := self._of(x))]
        if len(operands) < len(node.inputs):
            return None
        with np.errstate(all="ignore"):
            corners = [
                _MONOTONIC[node.op](*map(np.float32, corner)) for corner in itertools.product(*operands)
            ]
        return np.min(corners), np.max(corners)


def remove_neutral(graph: Graph) -> None:
    """Concatenated zeros become a PAD. An operand that changes no value and no shape goes."""
    bounds, sizes = Bounds(graph), OpenSizes(graph)
    for node in list(graph.nodes):
        if node.op == "CONCATENATION":
            real = [x for x in node.inputs if not bounds.is_all(x, 0)]
        elif node.op in _NEUTRAL:
            real = [x for x in node.inputs if not bounds.is_all(x, _NEUTRAL[node.op])]
        elif node.op in ("SELECT", "SELECT_V2") and bounds.is_all(node.inputs[0], 1):
            real = node.inputs[1:2]
        else:
            continue
        if len(real) != 1 or len(node.inputs) == 1 or node.outputs[0].quantization:
            continue
        if node.op == "CONCATENATION":
            _pad_instead(graph, node, real[0])
        elif all(broadcasts_into(sizes.of(x), sizes.of(real[0])) for x in node.inputs):
            _pass_through(graph, node, real[0])


def _pass_through(graph: Graph, node: Node, x: Tensor) -> None:
    if (activation := activation_of(node)) == "NONE":
        bypass(graph, node.outputs[0], x)
    elif x.dtype == np.float32:
        graph.replace(node, [Node(activation, [x], node.outputs)])


def _pad_instead(graph: Graph, node: Node, real: Tensor) -> None:
    axis, position = node.options.axis, node.inputs.index(real)
    sides = node.inputs[:position], node.inputs[position + 1 :]
    if activation_of(node) != "NONE" or any(len(x.shape) != len(real.shape) for x in node.inputs):
        return
    if any(tensor.sizes[axis] is None for side in sides for tensor in side):
        return
    margins = [(0, 0)] * len(real.shape)
    before, after = (sum(tensor.shape[axis] for tensor in side) for side in sides)
    margins[axis] = before, after
    if before or after:
        emit = Emitter()
        emit.replace(graph, node, [emit.pad(real, margins)])
