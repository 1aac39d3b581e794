"""Puts the scale and the shift that follow a convolution, such as a batch norm's, into its weights."""

from typing import NamedTuple

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import activation_of, sole_reader
from tflite_ops.convert.passes.constants import is_plain_constant
from tflite_ops.convert.passes.names import absorb
from tflite_ops.graph import Graph, Node, Tensor


class _Layout(NamedTuple):
    bias_position: int
    version_with_bias: int
    output_channel_axis: int


_CONVOLUTIONS = {
    "CONV_2D": _Layout(2, 1, 0),
    "DEPTHWISE_CONV_2D": _Layout(2, 1, 3),
    "TRANSPOSE_CONV": _Layout(3, 3, 0),
    "CONV_3D": _Layout(2, 1, 4),
    "CONV_3D_TRANSPOSE": _Layout(3, 1, 3),
}


def fuse_biases(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.op in _CONVOLUTIONS and node.outputs[0].dtype == np.float32:
            while activation_of(node) == "NONE" and _fuse_next(graph, node, _CONVOLUTIONS[node.op]):
                pass


def _fuse_next(graph: Graph, node: Node, layout: _Layout) -> bool:
    weights = node.inputs[1]
    channels = weights.shape[layout.output_channel_axis]
    last, reader = node, sole_reader(graph, node.outputs[0])
    if reader and _crops(reader):
        last, reader = reader, sole_reader(graph, reader.outputs[0])
    if not reader or (operand := _per_channel(reader, last.outputs[0], channels)) is None:
        return False
    biases = [tensor for tensor in node.inputs[layout.bias_position :] if tensor is not Node.ABSENT]
    if not all(map(is_plain_constant, biases)):
        return False
    bias = sum((np.asarray(tensor.data) for tensor in biases), np.zeros(channels, np.float32))
    if reader.op == "MUL":
        if not is_plain_constant(weights) or weights.dtype != np.float32:
            return False
        factors = operand.reshape(-1, *[1] * (len(weights.shape) - 1 - layout.output_channel_axis))
        node.inputs[1] = Tensor.constant(np.asarray(weights.data) * factors, name=weights.name)
    total = bias * operand if reader.op == "MUL" else bias + operand
    node.inputs[layout.bias_position :] = [Tensor.constant(total, np.float32)]
    node.version = max(node.version, layout.version_with_bias)
    if activation_of(reader) == "NONE":
        absorb(graph, last, reader)
    else:
        graph.replace(reader, [Node(activation_of(reader), last.outputs[:1], reader.outputs)])
    return True


def _crops(node: Node) -> bool:
    """Whether a node takes part of an image with all of its channels, in their order."""
    if node.op not in ("SLICE", "STRIDED_SLICE") or any(tensor.data is None for tensor in node.inputs[1:]):
        return False
    whole, part = node.inputs[0].sizes, node.outputs[0].sizes
    is_forward = all((np.asarray(strides.data) == 1).all() for strides in node.inputs[3:])
    return is_forward and len(whole) == len(part) and whole[-1:] == part[-1:] != (None,)


def _per_channel(node: Node, x: Tensor, channels: int) -> Array | None:
    """The constant of an ADD or a MUL that treats every pixel of `x` alike."""
    others = [tensor for tensor in node.inputs if tensor is not x]
    if node.op not in ("ADD", "MUL") or len(others) != 1 or not is_plain_constant(others[0]):
        return None
    data = np.asarray(others[0].data)
    fits = data.ndim <= len(x.shape) and set(data.shape[:-1]) <= {1} and data.size in (1, channels)
    return data.ravel() if fits and np.isfinite(data).all() else None
