"""Stores weights as float16. The runtime widens them once, and computes in float32."""

from dataclasses import replace

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.graph import Graph, Node

_WITH_WEIGHTS = {
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "Convolution2DTransposeBias", "CONV_3D"),
    *("CONV_3D_TRANSPOSE", "FULLY_CONNECTED", "BATCH_MATMUL", "PRELU"),
}
# Below this, the DEQUANTIZE node takes more room than it saves.
_LEAST_ELEMENTS = 64
_DEQUANTIZE_VERSION = 3


def quantize(graph: Graph) -> None:
    weights = dict.fromkeys(
        tensor for node in graph.nodes if node.op in _WITH_WEIGHTS for tensor in node.inputs
    )
    widening = []
    for tensor in weights:
        data = tensor.data
        if data is None or data.dtype != np.float32 or data.size < _LEAST_ELEMENTS:
            continue
        if _fits(data):
            half = replace(tensor, name="", dtype=np.dtype(np.float16), data=data.astype(np.float16))
            widening.append(Node("DEQUANTIZE", [half], [tensor], version=_DEQUANTIZE_VERSION))
            tensor.data = None
    graph.nodes[:0] = widening


def _fits(data: Array) -> bool:
    """Below its normal range float16 loses digits, which matters where the inputs are large."""
    limits = np.finfo(np.float16)
    return bool(limits.tiny <= np.abs(data).max() <= limits.max or not data.any())


def widen(graph: Graph) -> None:
    """Makes float16 weights float32 constants again."""
    for node in list(graph.nodes):
        data = node.inputs[0].data if node.op == "DEQUANTIZE" else None
        if data is not None and data.dtype == np.float16:
            node.outputs[0].data = data.astype(np.float32).reshape(node.outputs[0].shape)
            graph.nodes.remove(node)
