"""Makes one reshape of transposes and reshapes that together move no element."""

import math

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.graph import Graph, Node

# For each axis of a tensor, how far apart its neighbours lie in the detour's output.
Strides = list[int]


def skip_detours(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.op != "TRANSPOSE" or None in node.outputs[0].sizes or 0 in node.outputs[0].shape:
            continue
        tensor = node.outputs[0]
        strides = [math.prod(tensor.shape[axis + 1 :]) for axis in range(len(tensor.shape))]
        has_reshape = False
        source = None
        while (step := graph.producer(tensor)) and (earlier := _strides_before(step, strides)) is not None:
            tensor, strides = step.inputs[0], earlier
            has_reshape |= step.op == "RESHAPE"
            if has_reshape and len(_runs(tensor.shape, strides)) <= 1:
                source = tensor
        if source:
            emit = Emitter()
            emit.replace(graph, node, [emit.reshape(source, node.outputs[0].shape)])


def _strides_before(node: Node, strides: Strides) -> Strides | None:
    if node.op == "RESHAPE" and None not in node.inputs[0].sizes:
        return _cut(_runs(node.outputs[0].shape, strides), node.inputs[0].shape)
    if node.op != "TRANSPOSE" or (order := node.inputs[1].data) is None:
        return None
    return [stride for _, stride in sorted(zip(order % len(order), strides, strict=True))]


def _runs(shape: tuple[int, ...], strides: Strides) -> list[tuple[int, int]]:
    """The length and stride of each set of neighbouring axes that act as one."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(shape, strides, strict=True):
        if runs and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size > 1:
            runs.append((size, stride))
    return runs


def _cut(runs: list[tuple[int, int]], shape: tuple[int, ...]) -> Strides | None:
    """Cuts the runs into these axes, unless an axis would span two of them."""
    strides = []
    left = stride = 1
    for size in shape:
        if left == 1 and runs:
            left, stride = runs.pop(0)
        if size == 0 or left % size:
            return None
        left //= size
        strides.append(left * stride)
    return strides
