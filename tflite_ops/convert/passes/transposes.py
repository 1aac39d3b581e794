"""Moves transposes down past the ops that do not care about layout, until they meet and cancel."""

import copy
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.emit import bypass, set_sizes
from tflite_ops.convert.passes.names import inner_name
from tflite_ops.graph import Graph, Node, Tensor

ELEMENTWISE = {
    *(
        "RELU",
        "RELU6",
        "RELU_N1_TO_1",
        "LEAKY_RELU",
        "ELU",
        "GELU",
        "HARD_SWISH",
        "LOGISTIC",
        "TANH",
        "NEG",
        "ABS",
    ),
    *(
        "ADD",
        "SUB",
        "MUL",
        "DIV",
        "MAXIMUM",
        "MINIMUM",
        "PRELU",
        "SELECT",
        "SELECT_V2",
        "CAST",
        "EXP",
        "SQRT",
    ),
    *("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"),
}
# Ops whose further inputs list something for each axis.
_PER_AXIS = {"PAD", "PADV2", "MIRROR_PAD", "SLICE", "STRIDED_SLICE"}
_SLICE_MASKS = ("beginMask", "endMask")
_RANK_MASKS = ("ellipsisMask", "newAxisMask", "shrinkAxisMask")

Order = tuple[int, ...]


def cancel_transposes(graph: Graph) -> None:
    # Moving a transpose that has other readers doubles it. That pays around a residual block, but a loss in
    # one place must not cost the gains in all others.
    _try_to_cancel(graph, moves_shared=True)
    _try_to_cancel(graph, moves_shared=False)


def _try_to_cancel(graph: Graph, moves_shared: bool) -> None:
    """Leaves the graph as it is unless that lowers the number of transposes."""
    if not (count := _count(graph)):
        return
    trial = Graph(graph.inputs, list(graph.outputs), [replace(n, inputs=list(n.inputs)) for n in graph.nodes])
    for node in list(trial.nodes):
        if node.op == "TRANSPOSE":
            _join(trial, node)
        elif moves_shared or all(len(trial.readers(x)) == 1 for x in node.inputs if x.data is None):
            _sink(trial, node)
    trial.prune()
    if _count(trial) < count:
        graph.nodes, graph.outputs = trial.nodes, trial.outputs


def _count(graph: Graph) -> int:
    return sum(node.op == "TRANSPOSE" for node in graph.nodes)


def _transposed(graph: Graph, tensor: Tensor) -> tuple[Tensor, Order] | None:
    """What a tensor is a transpose of, and in which order."""
    node = graph.producer(tensor)
    if node is None or node.op != "TRANSPOSE" or node.inputs[1].data is None:
        return None
    return node.inputs[0], tuple((node.inputs[1].data % len(tensor.shape)).tolist())


def _join(graph: Graph, node: Node) -> None:
    if not (outer := _transposed(graph, node.outputs[0])):
        return
    source, order = outer
    if inner := _transposed(graph, source):
        source, order = inner[0], tuple(inner[1][axis] for axis in order)
        node.inputs = [source, Tensor.constant(order, np.int32)]
    if order == tuple(range(len(order))):
        bypass(graph, node.outputs[0], source)


def _sink(graph: Graph, node: Node) -> None:
    if node.op not in {*ELEMENTWISE, *_PER_AXIS, "CONCATENATION"}:
        return
    # TRANSPOSE has no kernel for float16 or float64.
    if node.outputs[0].dtype in (np.float16, np.float64):
        return
    origins = {tensor: _transposed(graph, tensor) for tensor in node.inputs if tensor.data is None}
    orders = {origin[1] if origin else () for origin in origins.values()}
    if (
        len(orders) != 1
        or not (order := orders.pop())
        or any(t.quantization or t.extras for t in node.inputs)
    ):
        return
    if len(order) != len(node.outputs[0].shape) or any(
        getattr(node.options, mask, 0) for mask in _RANK_MASKS
    ):
        return
    if node.op in _PER_AXIS and any(
        len(t.shape) and t.shape[0] != len(order) for t in node.inputs[1:3] if t.shape != (1,)
    ):
        return
    back = np.argsort(order)
    node.inputs = [
        origin[0] if (origin := origins.get(tensor)) else _moved_constant(node, tensor, order)
        for tensor in node.inputs
    ]
    node.options = copy.copy(node.options)
    if node.op == "CONCATENATION":
        node.options.axis = order[node.options.axis]
    for mask in _SLICE_MASKS if node.op == "STRIDED_SLICE" else ():
        bits = getattr(node.options, mask)
        setattr(node.options, mask, sum((bits >> axis & 1) << moved for axis, moved in enumerate(order)))
    output = node.outputs[0]
    early = set_sizes(replace(output, name=inner_name(graph, output)), [output.sizes[axis] for axis in back])
    node.outputs = [early]
    graph.replace(node, [node, Node("TRANSPOSE", [early, Tensor.constant(order, np.int32)], [output])])


def _moved_constant(node: Node, constant: Tensor, order: Order) -> Tensor:
    data, back = np.asarray(constant.data), np.argsort(order)
    if data.size == 1 and (data.ndim < len(order) or node.op in _PER_AXIS):
        return constant
    if node.op in _PER_AXIS:
        return Tensor.constant(data[back])
    return Tensor.constant(data.reshape((1,) * (len(order) - data.ndim) + data.shape).transpose(back))
