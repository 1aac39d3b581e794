"""Puts a bias that was left as an ADD into its convolution."""

import numpy as np

from tflite_ops.convert.base.emit import activation_of, sole_reader
from tflite_ops.graph import Graph, Node, Tensor

# The position of the bias among the inputs, and the op version that has it.
_BIAS = {"TRANSPOSE_CONV": (3, 3), "CONV_3D": (2, 1), "CONV_3D_TRANSPOSE": (3, 1)}


def fuse_biases(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.op not in _BIAS or activation_of(node) != "NONE" or node.outputs[0].dtype != np.float32:
            continue
        channels = node.outputs[0].shape[-1]
        last, reader = node, sole_reader(graph, node.outputs[0])
        if reader and _crops(reader):
            last, reader = reader, sole_reader(graph, reader.outputs[0])
        if not reader or (added := _added_to_channels(reader, last.outputs[0])) is None:
            continue
        position, version = _BIAS[node.op]
        biases = [tensor for tensor in node.inputs[position:] if tensor is not Node.ABSENT]
        if any(bias.data is None for bias in biases):
            continue
        total = added + sum(np.asarray(bias.data) for bias in biases)
        node.inputs[position:] = [Tensor.constant(np.broadcast_to(total, channels), np.float32)]
        node.version = max(node.version, version)
        if activation_of(reader) == "NONE":
            last.outputs = reader.outputs
            graph.nodes.remove(reader)
        else:
            graph.replace(reader, [Node(activation_of(reader), last.outputs[:1], reader.outputs)])


def _crops(node: Node) -> bool:
    """Whether a node takes part of an image with all of its channels, in their order."""
    if node.op not in ("SLICE", "STRIDED_SLICE") or any(tensor.data is None for tensor in node.inputs[1:]):
        return False
    whole, part = node.inputs[0].shape, node.outputs[0].shape
    is_forward = all((np.asarray(strides.data) == 1).all() for strides in node.inputs[3:])
    return is_forward and (len(whole), whole[-1]) == (len(part), part[-1])


def _added_to_channels(node: Node, x: Tensor) -> np.ndarray[tuple[int], np.dtype[np.float32]] | None:
    others = [tensor.data for tensor in node.inputs if tensor is not x]
    if node.op != "ADD" or len(others) != 1 or others[0] is None or node.outputs[0].sizes != x.sizes:
        return None
    return others[0].ravel() if set(others[0].shape[:-1]) <= {1} else None
