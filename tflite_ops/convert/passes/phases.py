"""Spells a transposed convolution as one CONV_2D and a DEPTH_TO_SPACE.

Each phase of its output is an ordinary convolution, so the two compute the same and follow any resize.
"""

from collections.abc import Sequence

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.emit import Emitter, activation_of, as_tensor, sole_reader
from tflite_ops.convert.passes.shapes import measured_for, trial_shapes
from tflite_ops.graph import Graph, Model, Node, Tensor, table
from tflite_ops.graph.schema import enum_code

# The masks of a STRIDED_SLICE have one bit for each axis.
_ALL_AXES, _HEIGHT, _WIDTH = 0b1111, 0b0010, 0b0100
_ACTIVATIONS = ("RELU", "RELU6")


def split_resizable(model: Model, graph: Graph, inputs: Arrays) -> None:
    """No delegate takes a TRANSPOSE_CONV whose shape is computed, as an open batch makes it."""
    nodes = [node for node in graph.nodes if node.op == "TRANSPOSE_CONV" and _is_resizable(graph, node)]
    if not nodes:
        return
    tensors = [tensor for node in nodes for tensor in (node.inputs[2], node.outputs[0])]
    trials = trial_shapes(model, graph, inputs, tensors)
    for node in nodes:
        x, y = node.inputs[2], node.outputs[0]
        surpluses = {_surplus(trial[x], trial[y], node.options.strideH) for trial in trials}
        if len(surpluses) == 1:
            _replace(graph, [node], surpluses.pop())
    graph.prune()


def split_strided(graph: Graph) -> None:
    """XNNPACK computes a strided TRANSPOSE_CONV one pixel at a time. The crop and RELU after it go too."""
    for node in [node for node in graph.nodes if node.op == "TRANSPOSE_CONV" and _is_plain(node)]:
        x, stride = node.inputs[2], node.options.strideH
        if stride == 1 or node.inputs[0].data is None or None in x.sizes[1:]:
            continue
        chain, reader = [node], sole_reader(graph, node.outputs[0])
        corner = _corner(reader) if reader else None
        if reader and corner:
            chain.append(reader)
            reader = sole_reader(graph, reader.outputs[0])
        if reader and reader.op in _ACTIVATIONS and activation_of(node) == "NONE":
            chain.append(reader)
        _replace(graph, chain, _surplus(x.shape, node.inputs[0].data.tolist(), stride), corner or (0, 0))
    graph.prune()


def _surplus(small: Sequence[int], large: Sequence[int], stride: int) -> tuple[int, int]:
    """How many more rows and columns an output has than the stride times its input's."""
    return large[1] - small[1] * stride, large[2] - small[2] * stride


def _is_plain(node: Node) -> bool:
    _, weights, x, *bias = (tensor for tensor in node.inputs if tensor is not Node.ABSENT)
    is_float = {weights.dtype, x.dtype} == {np.dtype(np.float32)}
    is_constant = all(tensor.data is not None for tensor in (weights, *bias))
    return is_float and is_constant and node.options.strideH == node.options.strideW


def _corner(node: Node) -> list[int] | None:
    """The first row and column of a crop, if the node is one and its sizes are fixed."""
    if node.op not in ("SLICE", "STRIDED_SLICE") or any(bound.data is None for bound in node.inputs[1:]):
        return None
    whole, part, begin = node.inputs[0].sizes, node.outputs[0].sizes, np.asarray(node.inputs[1].data)
    if node.op == "STRIDED_SLICE":
        masks = node.options
        if (
            masks.ellipsisMask
            or masks.newAxisMask
            or masks.shrinkAxisMask
            or np.any(node.inputs[3].data != 1)
        ):
            return None
        begin = np.where(masks.beginMask >> np.arange(len(begin)) & 1, 0, begin)
    is_crop = len(begin) == 4 and begin.min() >= 0 and whole[::3] == part[::3] and None not in part[1:]
    return begin[1:3].tolist() if is_crop else None


def _is_resizable(graph: Graph, node: Node) -> bool:
    """Whether it is a plain float one, whose output's size follows from its input's alone."""
    shape, _, x, *_ = node.inputs
    if not _is_plain(node) or None not in x.sizes:
        return False
    is_fixed = None not in x.sizes[1:] + node.outputs[0].sizes[1:]
    sources = measured_for(graph, shape, ())
    return bool(sources) and (is_fixed or set(sources) == {x})


def _replace(graph: Graph, chain: list[Node], surplus: Sequence[int], corner: Sequence[int] = (0, 0)) -> None:
    """`chain` is the convolution, perhaps with a crop that starts at `corner`, and perhaps an activation."""
    node, last = chain[0], chain[-1]
    _, weights, x, *bias = (tensor for tensor in node.inputs if tensor is not Node.ABSENT)
    stride, channels = node.options.strideH, weights.shape[0]
    is_same, window = node.options.padding == enum_code("Padding", "SAME"), np.array(weights.shape[1:3])
    fronts = np.maximum(0, window - stride - surplus) // 2 * is_same + corner
    surplus = (np.add(surplus, last.outputs[0].shape[1:3]) - node.outputs[0].shape[1:3]).tolist()
    (rows, above, below), (columns, left, right) = map(
        _taps, window.tolist(), [stride] * 2, fronts.tolist(), surplus
    )
    if min(above, below, left, right) < 0:
        return
    # Tap -1 picks the zeros at the end. The axes become phase y, phase x, out, y, x, in.
    padded = np.pad(np.asarray(weights.data), [(0, 0), (0, 1), (0, 1), (0, 0)])
    phases = padded[:, rows][:, :, :, columns].transpose(1, 3, 0, 2, 4, 5)
    kernel = Tensor.constant(np.ascontiguousarray(phases.reshape(-1, *phases.shape[3:])))
    offsets = np.tile(np.asarray(bias[0].data) if bias else np.zeros(channels, np.float32), stride * stride)

    emit = Emitter()
    counts = [size and size - (-more // stride) for size, more in zip(x.sizes[1:3], surplus, strict=True)]
    options = table("Conv2DOptions", padding=enum_code("Padding", "VALID"), strideH=1, strideW=1)
    activation = last.op if last.op in _ACTIVATIONS else activation_of(node)
    options.fusedActivationFunction = enum_code("ActivationFunctionType", activation)
    inputs = [emit.pad(x, [(0, 0), (above, below), (left, right), (0, 0)]), kernel, Tensor.constant(offsets)]
    y = emit.op("CONV_2D", inputs, [x.sizes[0], *counts, len(offsets)], options=options)
    if stride > 1:
        sizes = [x.sizes[0], *(count and count * stride for count in counts), channels]
        y = emit.op("DEPTH_TO_SPACE", [y], sizes, options=table("DepthToSpaceOptions", blockSize=stride))
    if any(cuts := [-more % stride for more in surplus]):
        whole = _ALL_AXES - _HEIGHT * bool(cuts[0]) - _WIDTH * bool(cuts[1])
        bounds = map(as_tensor, ([0] * 4, [0, -cuts[0], -cuts[1], 0], [1] * 4))
        y = emit.op("STRIDED_SLICE", [y, *bounds], options=table("StridedSliceOptions", endMask=whole))
    emit.replace(graph, last, [y])


def _taps(kernel: int, stride: int, front: int, surplus: int) -> tuple[Array, int, int]:
    """For one axis: the weight that each phase gives each input of the new window, and the padding needed."""
    before, after = (kernel - 1 - front) // stride, (stride - 1 + front) // stride
    taps = np.arange(stride)[:, None] + front - np.arange(-before, after + 1) * stride
    return np.where((taps >= 0) & (taps < kernel), taps, -1), before, after - (-surplus // stride)
