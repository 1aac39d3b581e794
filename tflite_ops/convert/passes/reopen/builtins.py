"""How each builtin's output follows its inputs. One that is not listed may hide a size, and is refused."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.layers.layer import OutputSize, UnfitSizeError
from tflite_ops.convert.base.layers.pools import pooled_formulas
from tflite_ops.convert.base.pairs import pool_options
from tflite_ops.convert.passes.reopen.reshapes import follow_reshape
from tflite_ops.convert.passes.reopen.shapes import TrialShapes, varies
from tflite_ops.convert.passes.transposes import ELEMENTWISE
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import OWN_POOL
from tflite_ops.graph.schema import enum_code
from tflite_ops.graph.windows import window_count

_BUILT_IN = "the example's size is built into it"


def follow(graph: Graph, node: Node, shapes: TrialShapes) -> None:
    """Sets the shapes of the node's outputs, and rewrites it if it holds sizes."""
    if node.op in _REWRITES:
        _REWRITES[node.op](graph, node, shapes)
        return
    rows = _RULES.get(node.op, _batch_alone)(node, shapes)
    for output in node.outputs:
        # What does not vary is as the converter declared it, which may differ between the outputs.
        shapes.set(output, np.where(varies(rows), rows, output.shape))


def _constant(tensor: Tensor) -> Array:
    if tensor.data is None:
        raise UnfitSizeError("it is told its sizes or axes as it runs")
    return tensor.data


def _require_fixed(rows: Array, axes: Any) -> None:
    if varies(rows)[axes].any():
        raise UnfitSizeError(_BUILT_IN)


def _agreed(tensors: Iterable[Array], broadcasts: bool) -> Array:
    """The shape that several must share. In a trial at which the source never ran, they may not."""
    given = list(tensors)
    is_open = np.any([varies(rows) for rows in given], axis=0)
    for rows in given:
        is_held = is_open & ~varies(rows)
        if (is_held & (rows[0] != 1) if broadcasts else is_held).any():
            raise UnfitSizeError("one of its inputs has the example's size built in")
    largest: Array = np.max(given, axis=0)
    return largest


def _lifted(rows: Array, rank: int) -> Array:
    return np.pad(rows, [(0, 0), (rank - rows.shape[1], 0)], constant_values=1)


def _broadcast(node: Node, shapes: TrialShapes) -> Array:
    rank = len(node.outputs[0].shape)
    return _agreed((_lifted(shapes[x], rank) for x in node.inputs), broadcasts=True)


def _concatenation(node: Node, shapes: TrialShapes) -> Array:
    axis = node.options.axis % len(node.outputs[0].shape)
    others = _agreed((np.delete(shapes[x], axis, 1) for x in node.inputs), broadcasts=False)
    return np.insert(others, axis, sum(shapes[x][:, axis] for x in node.inputs), 1)


def _convolution(node: Node, shapes: TrialShapes) -> Array:
    x, weights = node.inputs[:2]
    _require_fixed(shapes[x], -1)
    _require_fixed(shapes[weights], ...)
    options, rows = node.options, shapes[x].copy()
    is_same = options.padding == enum_code("Padding", "SAME")
    steps = (options.strideH, options.dilationHFactor), (options.strideW, options.dilationWFactor)
    for axis, (stride, dilation) in enumerate(steps, 1):
        extent = (weights.shape[axis] - 1) * dilation + 1
        rows[:, axis] = window_count(rows[:, axis], extent, stride, "same" if is_same else (0, 0))
    return rows


def _own_pool(node: Node, shapes: TrialShapes) -> Array:
    [x] = node.inputs
    return shapes.apply(OutputSize(x, pooled_formulas(pool_options(node))), x)


def _pad(node: Node, shapes: TrialShapes) -> Array:
    rows: Array = shapes[node.inputs[0]] + _constant(node.inputs[1]).sum(axis=1)
    return rows


def _transpose(node: Node, shapes: TrialShapes) -> Array:
    return shapes[node.inputs[0]][:, _constant(node.inputs[1])]


def _reduction(node: Node, shapes: TrialShapes) -> Array:
    rows, axes = shapes[node.inputs[0]].copy(), _constant(node.inputs[1]).ravel()
    if node.op == "SUM" and not shapes.are_seen:
        # It may be half of a mean, whose other half divides by the example's number of cells.
        _require_fixed(rows, axes)
    rows[:, axes] = 1
    return rows if len(node.outputs[0].shape) == rows.shape[1] else np.delete(rows, axes, 1)


def _split(node: Node, shapes: TrialShapes) -> Array:
    x, axis = node.inputs[::-1] if node.op == "SPLIT" else node.inputs[::2]
    _require_fixed(shapes[x], _constant(axis))
    return shapes[x]


def _gather(node: Node, shapes: TrialShapes) -> Array:
    x, positions = node.inputs
    if node.options.batchDims:
        raise UnfitSizeError(_BUILT_IN)
    axis = node.options.axis % len(x.shape)
    _require_fixed(shapes[x], axis)
    return np.concatenate([shapes[x][:, :axis], shapes[positions], shapes[x][:, axis + 1 :]], axis=1)


def _blocks(node: Node, shapes: TrialShapes) -> Array:
    rows, block = shapes[node.inputs[0]].copy(), node.options.blockSize
    rows[:, 1:3] = rows[:, 1:3] * block if node.op == "DEPTH_TO_SPACE" else rows[:, 1:3] // block
    return rows


def _fully_connected(node: Node, shapes: TrialShapes) -> Array:
    """Converters write a product of two computed matrices as this too."""
    x, weights, *bias = (shapes[tensor] for tensor in node.inputs if tensor is not Node.ABSENT)
    if not np.array_equal(x[:, -1], weights[:, -1]):
        raise UnfitSizeError(_BUILT_IN)
    units = _agreed([weights[:, :1], *bias], broadcasts=False)
    return np.column_stack([x[:, :-1] if node.options.keepNumDims else x[:, :-1].prod(axis=1), units])


def _matrix_product(node: Node, shapes: TrialShapes) -> Array:
    rank = len(node.outputs[0].shape)
    left, right = (_lifted(shapes[x], rank) for x in node.inputs)
    rows, inner = left[:, -2:].T[:: -1 if node.options.adjX else 1]
    other_inner, columns = right[:, -2:].T[:: -1 if node.options.adjY else 1]
    _agreed([inner[:, None], other_inner[:, None]], broadcasts=False)
    return np.column_stack([_agreed([left[:, :-2], right[:, :-2]], broadcasts=True), rows, columns])


def _batch_alone(node: Node, shapes: TrialShapes) -> Array:
    """These treat each picture of a batch alike, though they may hold its height and width."""
    if node.op not in (
        "MAX_POOL_2D",
        "AVERAGE_POOL_2D",
        "CONV_3D",
        "RESIZE_BILINEAR",
        "RESIZE_NEAREST_NEIGHBOR",
    ):
        raise UnfitSizeError("it is not known to follow the size of its input")
    _require_fixed(shapes[node.inputs[0]], slice(1, None))
    return shapes[node.inputs[0]]


def _slice(graph: Graph, node: Node, shapes: TrialShapes) -> None:
    """One that takes all of each open axis."""
    x, y = node.inputs[0], node.outputs[0]
    is_open, begin = varies(shapes[x]), _constant(node.inputs[1])
    is_plain = len(y.shape) == len(x.shape) == len(begin) and all(
        (_constant(t) == 1).all() for t in node.inputs[3:]
    )
    if not is_plain or (is_open & np.not_equal(shapes.traced(x), y.shape)).any():
        raise UnfitSizeError(_BUILT_IN)
    is_masked = getattr(node.options, "beginMask", 0) >> np.arange(len(begin)) & 1
    begin = np.where(is_open | is_masked, 0, begin % shapes.traced(x))
    shapes.set(y, np.where(is_open, shapes[x], y.shape))
    emit = Emitter()
    if (sliced := emit.slice(x, begin.tolist(), y.sizes)) is x:
        graph.replace_uses(y, x)
    emit.replace(graph, node, [sliced])


_CELL_BY_CELL = {
    *ELEMENTWISE,
    *[
        "ADD_N",
        "CEIL",
        "COS",
        "EQUAL",
        "FLOOR",
        "FLOOR_DIV",
        "FLOOR_MOD",
        "LOG",
        "LOGICAL_AND",
        "LOGICAL_NOT",
    ],
    *["LOGICAL_OR", "NOT_EQUAL", "POW", "RELU_0_TO_1", "ROUND", "RSQRT", "SIGN", "SIN", "SQUARE"],
    "SQUARED_DIFFERENCE",
}
_ALONG_THE_LAST_AXIS = ("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION")
_REDUCTIONS = ("MEAN", "SUM", "ARG_MAX", "ARG_MIN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL")
_RULES: dict[str, Callable[[Node, TrialShapes], Array]] = {
    **dict.fromkeys((*_CELL_BY_CELL, *_ALONG_THE_LAST_AXIS), _broadcast),
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys(("CONV_2D", "DEPTHWISE_CONV_2D"), _convolution),
    **dict.fromkeys(("PAD", "PADV2", "MIRROR_PAD"), _pad),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), _blocks),
    "REVERSE_V2": lambda node, shapes: shapes[node.inputs[0]],
    "BATCH_MATMUL": _matrix_product,
    "CONCATENATION": _concatenation,
    "FULLY_CONNECTED": _fully_connected,
    "GATHER": _gather,
    "TRANSPOSE": _transpose,
    OWN_POOL: _own_pool,
}
_REWRITES = {
    **dict.fromkeys(("SLICE", "STRIDED_SLICE"), _slice),
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS"), follow_reshape),
}
