"""Spells a resizable transposed convolution without its computed output shape.

No delegate takes a TRANSPOSE_CONV whose shape is computed, and an open batch is enough to make it so. Each
phase of its output is an ordinary convolution, so one CONV_2D and a DEPTH_TO_SPACE follow any resize.
"""

import numpy as np

from tflite_ops.convert.emit import Emitter, as_tensor
from tflite_ops.convert.frontends import Array, Arrays
from tflite_ops.convert.passes.shapes import measured_for, trial_shapes
from tflite_ops.graph import Graph, Model, Node, Tensor, table
from tflite_ops.graph.schema import enum_code

# The masks of a STRIDED_SLICE have one bit for each axis.
_ALL_AXES, _HEIGHT, _WIDTH = 0b1111, 0b0010, 0b0100


def split_into_phases(model: Model, graph: Graph, inputs: Arrays) -> None:
    nodes = [node for node in graph.nodes if node.op == "TRANSPOSE_CONV" and _is_resizable(graph, node)]
    if not nodes:
        return
    tensors = [tensor for node in nodes for tensor in (node.inputs[2], node.outputs[0])]
    trials = trial_shapes(model, graph, inputs, tensors)
    for node in nodes:
        stride = node.options.strideH
        shapes = [(trial[node.inputs[2]], trial[node.outputs[0]]) for trial in trials]
        surpluses = {(y[1] - x[1] * stride, y[2] - x[2] * stride) for x, y in shapes}
        if len(surpluses) == 1:
            _replace(graph, node, surpluses.pop())
    graph.prune()


def _is_resizable(graph: Graph, node: Node) -> bool:
    """Whether it is a plain float one, whose output's size follows from its input's alone."""
    shape, weights, x, *_ = node.inputs
    if weights.data is None or {weights.dtype, x.dtype} != {np.dtype(np.float32)} or None not in x.sizes:
        return False
    is_fixed = None not in x.sizes[1:] + node.outputs[0].sizes[1:]
    sources = measured_for(graph, shape, ())
    return (
        bool(sources) and (is_fixed or set(sources) == {x}) and node.options.strideH == node.options.strideW
    )


def _replace(graph: Graph, node: Node, surplus: tuple[int, int]) -> None:
    """The output has `surplus` more cells on each axis than the stride times the input's."""
    _, weights, x, *bias = (tensor for tensor in node.inputs if tensor is not Node.ABSENT)
    if bias and bias[0].data is None:
        return
    stride, channels = node.options.strideH, weights.shape[0]
    is_same = node.options.padding == enum_code("Padding", "SAME")
    (rows, above, below), (columns, left, right) = (
        _taps(kernel, stride, more, is_same) for kernel, more in zip(weights.shape[1:3], surplus, strict=True)
    )
    if min(below, right) < 0:
        return
    # Tap -1 picks the zeros at the end. The axes become phase y, phase x, out, y, x, in.
    padded = np.pad(np.asarray(weights.data), [(0, 0), (0, 1), (0, 1), (0, 0)])
    phases = padded[:, rows][:, :, :, columns].transpose(1, 3, 0, 2, 4, 5)
    kernel = Tensor.constant(np.ascontiguousarray(phases.reshape(-1, *phases.shape[3:])))
    offsets = np.tile(np.asarray(bias[0].data) if bias else np.zeros(channels, np.float32), stride * stride)

    emit = Emitter()
    counts = [size and size - (-more // stride) for size, more in zip(x.sizes[1:3], surplus, strict=True)]
    options = table("Conv2DOptions", padding=enum_code("Padding", "VALID"), strideH=1, strideW=1)
    options.fusedActivationFunction = node.options.fusedActivationFunction
    inputs = [emit.pad(x, [(0, 0), (above, below), (left, right), (0, 0)]), kernel, Tensor.constant(offsets)]
    y = emit.op("CONV_2D", inputs, [x.sizes[0], *counts, len(offsets)], options=options)
    if stride > 1:
        sizes = [x.sizes[0], *(count and count * stride for count in counts), channels]
        y = emit.op("DEPTH_TO_SPACE", [y], sizes, options=table("DepthToSpaceOptions", blockSize=stride))
    if any(cuts := [-more % stride for more in surplus]):
        whole = _ALL_AXES - _HEIGHT * bool(cuts[0]) - _WIDTH * bool(cuts[1])
        bounds = map(as_tensor, ([0] * 4, [0, -cuts[0], -cuts[1], 0], [1] * 4))
        y = emit.op("STRIDED_SLICE", [y, *bounds], options=table("StridedSliceOptions", endMask=whole))
    emit.replace(graph, node, [y])


def _taps(kernel: int, stride: int, surplus: int, is_same: bool) -> tuple[Array, int, int]:
    """For one axis: the weight that each phase gives each input of the new window, and the padding needed."""
    front = max(0, kernel - stride - surplus) // 2 if is_same else 0
    before, after = (kernel - 1 - front) // stride, (stride - 1 + front) // stride
    taps = np.arange(stride)[:, None] + front - np.arange(-before, after + 1) * stride
    return np.where((taps >= 0) & (taps < kernel), taps, -1), before, after - (-surplus // stride)
