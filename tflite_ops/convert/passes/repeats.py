"""Computes once what a converter wrote once for each reader."""

from dataclasses import replace

from tflite_ops.convert.base.emit import activation_of, bypass
from tflite_ops.convert.base.pairs import pool_options, pools
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import OWN_POOL, MaxPoolOptions
from tflite_ops.graph.schema import enum_name


def share_transposes(graph: Graph) -> None:
    first: dict[tuple[Tensor, bytes], Tensor] = {}
    for node in graph.nodes:
        if node.op == "TRANSPOSE" and (order := node.inputs[1].data) is not None:
            shared = first.setdefault((node.inputs[0], order.tobytes()), node.outputs[0])
            if shared is not node.outputs[0]:
                bypass(graph, node.outputs[0], shared)


def share_pools(graph: Graph) -> None:
    """A pool whose indices are read gives its values to the same pool of the same tensor, whose are not."""
    for pool in pools(graph):
        if not _gives_indices(graph, pool):
            continue
        for other in graph.readers(pool.inputs[0]):
            if not _gives_indices(graph, other) and _window_of(other) == _window_of(pool):
                bypass(graph, other.outputs[0], pool.outputs[0])
                graph.sort()


def _gives_indices(graph: Graph, node: Node) -> bool:
    return any(graph.readers(indices) or indices in graph.outputs for indices in node.outputs[1:])


def _window_of(node: Node) -> MaxPoolOptions | None:
    if node.op == OWN_POOL:
        return replace(pool_options(node), index="window")
    if node.op != "MAX_POOL_2D" or activation_of(node) != "NONE" or node.outputs[0].quantization:
        return None
    given = node.options
    kernel, stride = (given.filterHeight, given.filterWidth), (given.strideH, given.strideW)
    return MaxPoolOptions(kernel, stride, padding=enum_name("Padding", given.padding).lower())
