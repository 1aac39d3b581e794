"""Keeps the name of each layer on its tensor while nodes merge and move."""

from tflite_ops.graph import Graph, Node, Tensor


def absorb(graph: Graph, node: Node, reader: Node) -> None:
    """`node` now does the work of its one `reader` too. The tensor keeps the name of the first layer."""
    if reader.outputs[0] not in graph.outputs:
        reader.outputs[0].name = node.outputs[0].name or reader.outputs[0].name
    node.outputs = reader.outputs
    graph.nodes.remove(reader)


def inner_name(graph: Graph, tensor: Tensor) -> str:
    """The name for a new tensor that holds the same layer. That of a graph's output must stay its own."""
    return "" if tensor in graph.outputs else tensor.name
