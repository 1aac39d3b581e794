"""The unpools that have the shapes of a scatter's route, likeliest first."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.convert.base.layout import Shape, last_order
from tflite_ops.convert.base.pairs import pool_options
from tflite_ops.convert.passes.scatter.route import Route
from tflite_ops.convert.passes.shapes import Shapes
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import OWN_UNPOOL, MaxUnpoolOptions


@dataclass
class Guess:
    """Nodes that may compute `result`. They read `values`, the pool or its input, and perhaps `like`."""

    nodes: list[Node]
    values: Tensor
    like: list[Tensor]
    result: Tensor


@dataclass
class _View:
    """A tensor, the order of its axes that makes it channels-last, and its shapes in that order."""

    tensor: Tensor
    order: Shape
    shapes: list[Shape]


def guesses(graph: Graph, route: Route, trials: list[Shapes]) -> Iterator[Guess]:
    rank = len(route.pool.inputs[0].shape)
    moved = np.arange(rank)
    for node in route.cuts:
        moved = moved[np.asarray(node.inputs[1].data)] if node.op == "TRANSPOSE" else moved
    last_indices = route.cuts[-1].outputs[0] if route.cuts else route.pool.outputs[1]
    indices = _view(last_indices, tuple(np.argsort(moved).tolist()), trials)
    outer = [(shape[0], shape[-1]) for shape in indices.shapes]
    sources = [view for view in _views(route.before[::-1], rank, trials) if view.shapes == indices.shapes]
    results = [
        v for v in _views(route.after[::-1], rank, trials) if [(s[0], s[-1]) for s in v.shapes] == outer
    ]
    for values, result in itertools.product(sources, results):
        for (written, read), overlap in itertools.product(_conventions(route), ("sum", "last")):
            if sized := _size_rule(graph, route, read, indices, result, trials):
                options, like = sized
                emit = Emitter()
                inputs = [
                    _transposed(emit, values.tensor, values.order),
                    _indices(emit, route, written, indices.order),
                ]
                _unpool(emit, route, [*inputs, *like], replace(options, overlap=overlap), result)
                yield Guess(emit.nodes, values.tensor, like, result.tensor)


def _view(tensor: Tensor, order: Shape, trials: list[Shapes]) -> _View:
    return _View(tensor, order, [tuple(trial[tensor][axis] for axis in order) for trial in trials])


def _views(tensors: list[Tensor], rank: int, trials: list[Shapes]) -> list[_View]:
    images = [tensor for tensor in tensors if len(trials[0][tensor]) == rank]
    return [_view(x, order, trials) for order in (tuple(range(rank)), last_order(rank)) for x in images]


def _conventions(route: Route) -> list[tuple[str, str]]:
    """How the pool writes its indices, and how the unpool reads them."""
    given = pool_options(route.pool).index
    # The pool's own are narrowed later, which cannot be done through a cut.
    first = [("window", "window")] if route.cuts else []
    misread = [(given, "image"), (given, "tensor")] if given in ("image", "tensor") else []
    return list(dict.fromkeys([*first, (given, given), *misread, ("window", "window"), ("plane", "plane")]))


def _size_rule(
    graph: Graph, route: Route, index: str, indices: _View, result: _View, trials: list[Shapes]
) -> tuple[MaxUnpoolOptions, list[Tensor]] | None:
    """Options, and perhaps a third input, that give the result's size in every trial."""
    pool, image = pool_options(route.pool), route.pool.inputs[0]
    options = MaxUnpoolOptions(pool.kernel, pool.stride, index=index)
    rules = [replace(options, padding="same"), options]
    if index == "window":
        options = replace(options, dilation=pool.dilation, padding=pool.padding)
        options = replace(options, pad_before=pool.pad_before, pad_after=pool.pad_after)
        rules = [options]
    sizes = [shape[1:-1] for shape in result.shapes]
    if not any(None in tensor.sizes[1:] for tensor in graph.inputs) and len(set(sizes)) == 1:
        return replace(options, output_size=sizes[0]), []
    for like in dict.fromkeys([image, *route.measured]):
        if like not in route.after and [trial[like][1:-1] for trial in trials] == sizes:
            return options, [like]
    for rule in (*rules, replace(options, output_size=sizes[0])):
        if [rule.unpooled_size(shape[1:-1]) for shape in indices.shapes] == sizes:
            return rule, []
    return None


def _indices(emit: Emitter, route: Route, convention: str, order: Shape) -> Tensor:
    """The pool's indices in a convention, cut as the source cuts them."""
    options, indices = pool_options(route.pool), route.pool.outputs[1]
    if convention != options.index:
        outputs = list(map(replace, route.pool.outputs))
        emit.nodes.append(
            replace(route.pool, outputs=outputs, custom_options=replace(options, index=convention).encode())
        )
        indices = outputs[1]
    for node in route.cuts:
        output = replace(node.outputs[0])
        emit.nodes.append(replace(node, inputs=[indices, *node.inputs[1:]], outputs=[output]))
        indices = output
    return _transposed(emit, indices, order)


def _unpool(
    emit: Emitter, route: Route, inputs: list[Tensor], options: MaxUnpoolOptions, result: _View
) -> None:
    batch, *_, channels = inputs[1].sizes
    y = emit.op(OWN_UNPOOL, inputs, [batch, *(options.output_size or [None] * len(options.kernel)), channels])
    emit.nodes[-1].custom_options = options.encode()
    y.name = _transposed(emit, y, tuple(np.argsort(result.order).tolist())).name = route.scatter.outputs[
        0
    ].name


def _transposed(emit: Emitter, x: Tensor, order: Shape) -> Tensor:
    if list(order) == sorted(order):
        return x
    return emit.op("TRANSPOSE", [x, as_tensor(order)], [x.sizes[axis] for axis in order])
