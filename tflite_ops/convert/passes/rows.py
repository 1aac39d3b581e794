"""Keeps a 1D network in images of one row.

TFLite convolves only images, so converters reshape before and after each layer. Those reshapes stand between
transposes that would otherwise cancel.
"""

import copy
from dataclasses import replace

import numpy as np

from tflite_ops.convert.passes.names import inner_name
from tflite_ops.convert.passes.transposes import ELEMENTWISE
from tflite_ops.graph import Graph, Node, Tensor


def keep_rows(graph: Graph) -> None:
    """Moves each reshape from [batch, channels, 1, width] down past the ops that take any rank."""
    for node in list(graph.nodes):
        if node.op not in {*ELEMENTWISE, "CONCATENATION"} or len(node.outputs[0].shape) != 3:
            continue
        images = {tensor: _image_of(graph, tensor) for tensor in node.inputs if tensor.data is None}
        if not images or not all(images.values()) or any(t.quantization or t.extras for t in node.inputs):
            continue
        node.inputs = [images.get(tensor) or _lifted(tensor) for tensor in node.inputs]
        if node.op == "CONCATENATION":
            node.options = copy.copy(node.options)
            node.options.axis = (0, 1, 3)[node.options.axis]
        output = node.outputs[0]
        node.outputs = [
            replace(output, name=inner_name(graph, output), shape=(*output.shape[:2], 1, output.shape[2]))
        ]
        shape = Tensor.constant(output.shape, np.int32)
        graph.replace(node, [node, Node("RESHAPE", [node.outputs[0], shape], [output])])


def _image_of(graph: Graph, tensor: Tensor) -> Tensor | None:
    node = graph.producer(tensor)
    if not node or node.op != "RESHAPE" or len(tensor.shape) != 3 or None in tensor.sizes:
        return None
    return node.inputs[0] if node.inputs[0].sizes == (*tensor.shape[:2], 1, tensor.shape[2]) else None


def _lifted(constant: Tensor) -> Tensor:
    data = np.asarray(constant.data)
    return Tensor.constant(np.expand_dims(data, -2)) if data.ndim else constant
