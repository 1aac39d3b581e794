"""Transposed convolutions, in the forms that each target's runtimes agree on."""

import copy
from collections.abc import Sequence

import numpy as np

from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.convert.passes.transpose_conv import make_builtin
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import TRANSPOSE_CONV_BIAS, TransposeConvParams
from tflite_ops.graph.schema import enum_code
from tflite_ops.graph.windows import same_padding


def suit_mediapipe(graph: Graph) -> None:
    """MediaPipe and the GPU delegates work out the output's size themselves, and can shift the result."""
    for node in [node for node in graph.nodes if node.op == TRANSPOSE_CONV_BIAS]:
        given = TransposeConvParams.decode(node.custom_options or b"")
        if not _has_their_size(
            node.inputs[0], node.inputs[1], node.outputs[0].shape, given.stride, given.padding == "same"
        ):
            make_builtin(graph, node)
    for node in list(graph.nodes):
        if node.op == "TRANSPOSE_CONV" and node.inputs[0].data is not None:
            _crop_to_size(graph, node, node.inputs[0].data.tolist())


def _has_their_size(
    x: Tensor, weights: Tensor, shape: Sequence[int], stride: Sequence[int], is_same: bool
) -> bool:
    count, kernel = np.array(x.shape[1:3]), np.array(weights.shape[1:3])
    padding = np.maximum(0, kernel - 1 - (count - 1) % stride) if is_same else 0
    return np.array_equal(shape[1:3], (count - 1) * stride + kernel - padding)


def _crop_to_size(graph: Graph, node: Node, shape: list[int]) -> None:
    """Spells any other output size as a whole VALID convolution and a crop."""
    _, weights, x, *bias = node.inputs
    stride = node.options.strideH, node.options.strideW
    is_same = node.options.padding == enum_code("Padding", "SAME")
    if _has_their_size(x, weights, shape, stride, is_same):
        return
    size, count, kernel = (np.array(sizes[1:3]) for sizes in (shape, x.shape, weights.shape))
    whole = (count - 1) * stride + kernel
    axes = zip(size.tolist(), count.tolist(), kernel.tolist(), stride, strict=True)
    front = [same_padding(*axis)[0] if is_same else 0 for axis in axes]
    # Cells beyond the last window hold only the bias, as if a row of zeros followed.
    extra = size > whole
    emit = Emitter()
    x = emit.pad(x, [(0, 0), (0, int(extra[0])), (0, int(extra[1])), (0, 0)])
    sizes = [shape[0], *(whole + extra * stride).tolist(), shape[3]]
    options = copy.copy(node.options)
    options.padding = enum_code("Padding", "VALID")
    y = emit.op(node.op, [as_tensor(sizes), weights, x, *bias], sizes, x.dtype, options)
    y.quantization, emit.nodes[-1].version = node.outputs[0].quantization, node.version
    emit.replace(graph, node, [emit.slice(y, [0, *front, 0], shape)])
