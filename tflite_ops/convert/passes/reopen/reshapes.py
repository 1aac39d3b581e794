"""Finds where the open axes of a reshape's input are in its output."""

import math
from collections.abc import Iterator

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import Emitter, Size
from tflite_ops.convert.base.layers.layer import UnfitSizeError
from tflite_ops.convert.base.layout import Shape
from tflite_ops.convert.passes.reopen.shapes import TrialShapes, varies
from tflite_ops.graph import Graph, Node, Tensor

# For each open axis of the output, a tensor and its axis of that size. None takes the cells that are left.
_Origins = dict[int, tuple[Tensor, int] | None]


def follow_reshape(graph: Graph, node: Node, shapes: TrialShapes) -> None:
    x, y = node.inputs[0], node.outputs[0]
    for origins in _readings(graph, x, y.shape, shapes):
        rows = _rows(origins, x, y.shape, shapes)
        if np.array_equal(rows.prod(axis=1), shapes[x].prod(axis=1)):
            break
    else:
        raise UnfitSizeError(
            "it splits an open axis" if shapes.are_seen else "it splits or joins an open axis"
        )
    emit = Emitter()
    sizes: list[Size | None] = list(y.shape)
    for axis, origin in origins.items():
        sizes[axis] = emit.sizes_of(origin[0])[origin[1]] if origin and len(origins) > 1 else None
    shapes.set(y, rows)
    emit.replace(graph, node, [emit.reshape(x, sizes)])


def _spans(shape: Shape) -> list[tuple[int, int]]:
    """For each axis, into how many blocks the axes before it divide the tensor, and with it how many."""
    return [(math.prod(shape[:axis]), math.prod(shape[: axis + 1])) for axis in range(len(shape))]


def _readings(graph: Graph, x: Tensor, shape: Shape, shapes: TrialShapes) -> Iterator[_Origins]:
    """The ways in which the open axes may have moved, likeliest first."""
    before, after = _spans(shapes.traced(x)), _spans(shape)
    open_axes = np.flatnonzero(varies(shapes[x])).tolist()
    kept: _Origins = {
        after.index(before[axis]): (x, axis) for axis in open_axes if after.count(before[axis]) == 1
    }
    yield kept
    changed = [before[axis] for axis in open_axes if (x, axis) not in kept.values()]
    # The other readings are guesses, which the check can only prove against a source that takes other sizes.
    if not changed or not shapes.are_seen:
        return
    for axis, (start, end) in enumerate(after):
        if start <= changed[0][0] and changed[-1][1] <= end:
            yield kept | {axis: None}
    for earlier in shapes.latest_first():
        if earlier in graph.inputs or graph.producer(earlier):
            yield from (restored | kept for restored in _like(earlier, shape, shapes))


def _like(earlier: Tensor, shape: Shape, shapes: TrialShapes) -> Iterator[_Origins]:
    """Each place in `shape` that has the height and width of an earlier tensor, apart or joined."""
    is_open = varies(shapes[earlier])
    axes = np.flatnonzero(is_open[1:]) + 1
    if len(axes) != 2:
        return
    height, width = axes.tolist()
    traced = shapes.traced(earlier)
    for axis in range(len(shape)):
        if shape[axis] == traced[height] * traced[width]:
            yield {axis: None}
        if shape[axis : axis + 2] == (traced[height], traced[width]):
            picture: _Origins = {axis: (earlier, height), axis + 1: (earlier, width)}
            yield picture
            if axis and is_open[0] and shape[0] == traced[0]:
                yield picture | {0: (earlier, 0)}


def _rows(origins: _Origins, x: Tensor, shape: Shape, shapes: TrialShapes) -> Array:
    rows = shapes.repeated(shape)
    for axis, origin in origins.items():
        rows[:, axis] = shapes[origin[0]][:, origin[1]] if origin else 1
    for axis in (axis for axis, origin in origins.items() if origin is None):
        rows[:, axis] = shapes[x].prod(axis=1) // rows.prod(axis=1)
    return rows
