"""Computes once what a converter wrote once for each reader."""

from tflite_ops.convert.base.emit import bypass
from tflite_ops.graph import Graph, Tensor


def share_transposes(graph: Graph) -> None:
    first: dict[tuple[Tensor, bytes], Tensor] = {}
    for node in graph.nodes:
        if node.op == "TRANSPOSE" and (order := node.inputs[1].data) is not None:
            shared = first.setdefault((node.inputs[0], order.tobytes()), node.outputs[0])
            if shared is not node.outputs[0]:
                bypass(graph, node.outputs[0], shared)
