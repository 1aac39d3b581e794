"""Any pool or unpool in builtins: every window, rank and index convention, with fixed or open sizes.

The arithmetic is done on flat tensors, since older runtimes abort when they broadcast over five axes.
"""

import math
from collections.abc import Sequence
from functools import reduce
from operator import mul

import numpy as np

from tflite_ops.convert.base.emit import Emitter, Size, as_tensor, at_least, known
from tflite_ops.convert.base.pairs import (
    front_padding,
    on_all_axes,
    overlaps,
    pool_options,
    refusal,
    unpool_options,
)
from tflite_ops.graph import Graph, Node, Tensor, table
from tflite_ops.graph.options import WindowOptions

# A pool takes seven nodes for each cell of its window.
MAX_WINDOW_CELLS = 1024


def lower_pool(graph: Graph, node: Node) -> None:
    options, x = pool_options(node), node.inputs[0]
    _check(graph, node, options)
    emit = Emitter()
    shape = emit.sizes_of(x)
    full = shape[options.spatial_axes]
    pooled = options.pooled_size(full)
    before = front_padding(options, full, pooled)
    spans = [(count - 1) * stride + 1 for count, stride in zip(pooled, options.stride, strict=True)]
    axes = zip(before, spans, options.extent, full, strict=True)
    margins = [(front, at_least(span + (extent - 1) - size - front, 0)) for front, span, extent, size in axes]
    pooled_shape = list(shape)
    pooled_shape[options.spatial_axes] = pooled
    strides = emit.vector(on_all_axes(options, options.stride, 1))

    def cells(padded: Tensor) -> list[Tensor]:
        """For each offset in the window, that cell of every window."""
        ends = list(shape)
        views = []
        for offset in np.multiply(list(np.ndindex(options.kernel)), options.dilation).tolist():
            ends[options.spatial_axes] = [span + start for span, start in zip(spans, offset, strict=True)]
            inputs = [padded, emit.vector(on_all_axes(options, offset, 0)), emit.vector(ends), strides]
            view = emit.op("STRIDED_SLICE", inputs, known(pooled_shape), options=table("StridedSliceOptions"))
            views.append(emit.flatten(view))
        return views

    low, unequal = _padded(emit, x, shape, on_all_axes(options, margins, (0, 0)))
    best, *others = candidates = cells(low)
    for other in others:
        best = emit.binary("MAXIMUM", best, other)
    indices = as_tensor(0)
    for offset, cell in reversed(list(enumerate(candidates if low is unequal else cells(unequal)))):
        inputs = [emit.binary("EQUAL", cell, best), as_tensor(offset), indices]
        indices = emit.op("SELECT_V2", inputs, dtype=np.int32)
    if options.index != "window":
        indices = _from_window(
            emit, indices, options, pooled_shape, before, _steps(options, shape, options.index)
        )
    results = best, emit.cast(indices, node.outputs[1].dtype)
    emit.replace(graph, node, [emit.reshape(result, pooled_shape) for result in results])


def _padded(
    emit: Emitter, x: Tensor, shape: Sequence[Size], margins: Sequence[tuple[Size, Size]]
) -> tuple[Tensor, Tensor]:
    """The image in which to find each maximum, and the one in which to look for its place."""
    if x.dtype == np.int32:
        padded = emit.pad(x, margins, np.iinfo(np.int32).min)
        return padded, padded
    # NaN must not win. Padding must not even tie, so the search for the winner sees it as NaN.
    flat = emit.flatten(x)
    numbers = emit.reshape(emit.select(emit.binary("EQUAL", flat, flat), flat, -np.inf), shape)
    return emit.pad(numbers, margins, -np.inf), emit.pad(numbers, margins, np.nan)


def lower_unpool(graph: Graph, node: Node) -> None:
    options, (values, given) = unpool_options(node), node.inputs[:2]
    _check(graph, node, options)
    emit = Emitter()
    pooled_shape = emit.sizes_of(values)
    pooled = pooled_shape[options.spatial_axes]
    full = (
        emit.sizes_of(node.inputs[2])[options.spatial_axes]
        if node.inputs[2:]
        else options.unpooled_size(pooled)
    )
    shape = list(pooled_shape)
    shape[options.spatial_axes] = full
    steps, indices = _steps(options, shape, "tensor"), emit.flatten(emit.cast(given, np.int32))
    if options.index == "window":
        indices = _from_window(
            emit, indices, options, pooled_shape, front_padding(options, full, pooled), steps
        )
    elif options.index != "tensor":
        if options.index == "plane":
            indices = emit.binary("MUL", indices, steps[options.spatial_axes][-1])
        counted = _steps(options, shape, options.index)
        indices = _add_positions(
            emit, indices, pooled_shape, [0 if c else s for s, c in zip(steps, counted, strict=True)]
        )
    total, flat = _product(shape), emit.flatten(values)
    if options.overlap == "sum" or (options.index == "window" and not overlaps(options)):
        inputs = [emit.reshape(indices, [*indices.sizes, 1]), flat, emit.vector([total])]
        result = emit.op("SCATTER_ND", inputs, known([total]), values.dtype)
    else:
        # Each cell takes the highest-numbered value that points at it. Number 0 is a zero put in front.
        numbers = emit.binary("ADD", emit.count_to(_product(pooled_shape)), 1)
        inputs = [numbers, indices, as_tensor(total)]
        last = emit.binary("MAXIMUM", emit.op("UNSORTED_SEGMENT_MAX", inputs, known([total])), 0)
        result = emit.gather(emit.pad(flat, [(1, 0)]), last)
    emit.replace(graph, node, [emit.reshape(result, shape)])


def _check(graph: Graph, node: Node, options: WindowOptions) -> None:
    if node.inputs[0].dtype not in (np.float32, np.int32):
        raise refusal(
            graph, node, "builtin", f"its values are {node.inputs[0].dtype}, not float32 or quantized"
        )
    if math.prod(options.kernel) > MAX_WINDOW_CELLS:
        raise refusal(graph, node, "builtin", f"its window has more than {MAX_WINDOW_CELLS} cells")


def _product(sizes: Sequence[Size]) -> Size:
    product: Size = reduce(mul, sizes)
    return product


def _steps(options: WindowOptions, shape: Sequence[Size], index: str) -> list[Size]:
    """What one step along each axis adds to a flat index. It is 0 for an axis that `index` does not count."""
    counted = on_all_axes(options, [True] * len(options.kernel), index != "plane")
    counted[0] = index == "tensor"
    steps: list[Size] = []
    step: Size = 1
    for size, counts in zip(shape[::-1], counted[::-1], strict=True):
        steps.insert(0, step if counts else 0)
        step = step * size if counts else step
    return steps


def _from_window(
    emit: Emitter,
    offsets: Tensor,
    options: WindowOptions,
    shape: Sequence[Size],
    before: Sequence[Size],
    steps: list[Size],
) -> Tensor:
    """Flat indices from window offsets of the given shape."""
    spatial = steps[options.spatial_axes]
    cells = np.multiply(list(np.ndindex(options.kernel)), options.dilation).tolist()
    jumps = [
        sum(step * (at - front) for step, at, front in zip(spatial, cell, before, strict=True))
        for cell in cells
    ]
    strides = on_all_axes(options, options.stride, 1)
    flat = emit.gather(emit.vector(jumps), offsets)
    return _add_positions(
        emit, flat, shape, [step * stride for step, stride in zip(steps, strides, strict=True)]
    )


def _add_positions(emit: Emitter, x: Tensor, shape: Sequence[Size], steps: Sequence[Size]) -> Tensor:
    """Adds to each element its position along each axis, times that axis's step."""
    for axis, (size, step) in enumerate(zip(shape, steps, strict=True)):
        if step != 0 and size != 1:
            inner = _product([*shape[axis + 1 :], 1])
            column = emit.reshape(emit.binary("MUL", emit.count_to(size), step), [size, 1])
            x = emit.flatten(
                emit.binary("ADD", emit.reshape(x, [_product([1, *shape[:axis]]), size, inner]), column)
            )
    return x
