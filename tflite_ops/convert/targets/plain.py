"""Takes out of our own ops what builtins can do around them: quantization and activations."""

from dataclasses import replace

import numpy as np

from tflite_ops.convert.base.pairs import pools, unpools, window_options
from tflite_ops.graph import Graph, Node, Tensor


def make_plain(graph: Graph) -> None:
    for node in pools(graph) + unpools(graph):
        options = window_options(node)
        if node.inputs[0].quantization:
            # Dequantizing keeps the order of the values and their ties, so the indices stay as they were.
            real = _unquantized(node.inputs[0])
            graph.replace(node, [Node("DEQUANTIZE", [node.inputs[0]], [real], version=2), node])
            node.inputs[0] = real
            _follow_with(graph, node, "QUANTIZE", _unquantized(node.outputs[0]))
        if options.activation != "none":
            node.custom_options = replace(options, activation="none").encode()
            _follow_with(graph, node, options.activation.upper(), replace(node.outputs[0]))


def _unquantized(tensor: Tensor) -> Tensor:
    return replace(tensor, dtype=np.dtype(np.float32), quantization=None, data=None)


def _follow_with(graph: Graph, node: Node, op: str, between: Tensor) -> None:
    graph.replace(node, [node, Node(op, [between], [node.outputs[0]])])
    node.outputs[0] = between
