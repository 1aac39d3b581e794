"""Finds where a layer's size comes from: the simplest formula, of the likeliest tensor, that always held."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.layers.enlarging import TransposedConvolution, Unpool
from tflite_ops.convert.base.layers.layer import SAME, Formula, Layer, OutputSize, UnfitSizeError
from tflite_ops.convert.base.layers.margins import Margins
from tflite_ops.convert.base.opening import Gap
from tflite_ops.convert.passes.reopen.shapes import TrialShapes, varies
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import OWN_POOL

_DIVISORS = (2, 3, 4, 5, 8, 10, 16, 32, 64)
# From how much longer the input is: the output lies in the middle, rounded either way, or at the end.
_STARTS = (SAME // 2, (SAME + 1) // 2, SAME)


def fit(graph: Graph, node: Node, gap: Gap, shapes: TrialShapes) -> tuple[Layer, OutputSize]:
    x, y = node.inputs[0], node.outputs[0]
    formulas = gap.layer.formulas(len(y.shape))
    by_options = OutputSize(x, formulas) if formulas else None
    if by_options and not gap.layer.is_told_its_size:
        return gap.layer, by_options
    search = _Search(graph, node, shapes, by_options)
    if not gap.seen:
        # With one size to go by, what the options say counts for most. Some options, though, are derived.
        return gap.layer, search.from_one_size(
            trusts_options=not isinstance(gap.layer, TransposedConvolution | Unpool)
        )
    wanted = np.array([extent.shape if extent else shapes[x][n] for n, extent in enumerate(gap.seen)])
    size = search.from_all_sizes(wanted)
    if isinstance(gap.layer, Margins):
        starts = np.array([extent.start if extent else (0, 0) for extent in gap.seen])
        return _with_starts(gap.layer, starts, (shapes[x] - wanted)[:, 1:-1]), size
    return gap.layer, size


class _Search:
    def __init__(self, graph: Graph, node: Node, shapes: TrialShapes, by_options: OutputSize | None) -> None:
        self._graph = graph
        self._shapes = shapes
        self._x = node.inputs[0]
        self._y = node.outputs[0]
        self._by_options = [by_options] if by_options else []
        self._channels = by_options.formulas[-1] if by_options else SAME
        pool = graph.producer(node.inputs[-1]) if node.inputs[1:] else None
        # The delegate and the passes know an unpool best in this form.
        self._like_its_pool = [self._like(pool.inputs[0])] if pool and pool.op == OWN_POOL else []

    def from_one_size(self, trusts_options: bool) -> OutputSize:
        copies = [
            self._like(tensor) for tensor in self._earlier() if varies(self._shapes[tensor])[1:-1].all()
        ]
        copies = self._like_its_pool + copies
        for size in self._by_options + copies if trusts_options else copies + self._by_options:
            rows = self._shapes.apply(size, self._x)
            if tuple(rows[self._shapes.traced_trial].tolist()) == self._y.shape:
                return size
        if not any(varies(self._shapes[tensor])[1:].any() for tensor in self._graph.inputs):
            return self._from(self._x, [Formula.constant(size) for size in self._y.shape[1:-1]])
        raise UnfitSizeError("no earlier tensor has its size; export the model with open sizes")

    def from_all_sizes(self, wanted: Array) -> OutputSize:
        for size in self._candidates(wanted):
            if np.array_equal(self._shapes.apply(size, self._x), wanted):
                return size
        raise UnfitSizeError("its size follows from no earlier tensor's in any simple way")

    def _candidates(self, wanted: Array) -> Iterator[OutputSize]:
        yield from self._like_its_pool
        yield from self._by_options
        own = list(self._fitted(self._x, wanted))
        yield from (size for size in own if all(formula.divisor == 1 for formula in size.spatial))
        earlier = self._earlier()
        yield from map(self._like, earlier)
        kept = [
            axis for axis in range(1, wanted.shape[1] - 1) if (self._shapes[self._x] == wanted)[:, axis].all()
        ]
        yield from (replace(self._like(tensor), kept=kept) for tensor in earlier)
        yield from own
        for tensor in earlier:
            yield from self._fitted(tensor, wanted)

    def _earlier(self) -> list[Tensor]:
        """One of each size, latest first. It is one that has to be in memory anyway, where there is one."""
        alike: dict[bytes, list[Tensor]] = {}
        for tensor in self._shapes.latest_first():
            is_alive = tensor in self._graph.inputs or self._graph.producer(tensor)
            if is_alive and len(tensor.shape) == len(self._y.shape):
                alike.setdefault(self._shapes[tensor][:, 1:-1].tobytes(), []).append(tensor)
        return [max(tensors, key=self._use) for tensors in alike.values()]

    def _use(self, tensor: Tensor) -> tuple[bool, bool, int]:
        readers = self._graph.readers(tensor)
        return tensor in self._graph.inputs, any(node.op == OWN_POOL for node in readers), len(readers)

    def _from(self, tensor: Tensor, spatial: Sequence[Formula]) -> OutputSize:
        return OutputSize(tensor, [SAME, *spatial, self._channels])

    def _like(self, tensor: Tensor) -> OutputSize:
        return self._from(tensor, [SAME] * (len(tensor.shape) - 2))

    def _fitted(self, tensor: Tensor, wanted: Array) -> Iterator[OutputSize]:
        axes = zip(self._shapes[tensor].T[1:-1], wanted.T[1:-1], strict=True)
        formulas = [_first_to_hold(_guesses(given, result), given, result) for given, result in axes]
        if all(formulas):
            yield self._from(tensor, list(filter(None, formulas)))


def _guesses(given: Array, wanted: Array) -> Iterator[Formula]:
    yield Formula.constant(int(wanted[0]))
    slope = np.ptp(wanted) / max(1, np.ptp(given))
    yield Formula(round(slope), int(wanted[0] - round(slope) * given[0]))
    for divisor in _DIVISORS:
        for plus in (0, divisor - 1, divisor):
            yield Formula(max(1, round(slope * divisor)), plus, divisor)
            # Rounded to a multiple.
            yield Formula(1, plus, divisor, step=divisor)


def _first_to_hold(formulas: Iterator[Formula], given: Array, wanted: Array) -> Formula | None:
    return next((formula for formula in formulas if np.all(formula(given) == wanted)), None)


def _with_starts(layer: Margins, starts: Array, spare: Array) -> Margins:
    formulas = []
    for start, cells in zip(starts.T, spare.T, strict=True):
        formula = _first_to_hold(iter([Formula.constant(int(start[0])), *_STARTS]), cells, start)
        if formula is None:
            raise UnfitSizeError("it starts neither at a fixed place, nor in the middle, nor from the end")
        formulas.append(formula)
    margins = np.stack([-starts, starts - spare])
    return replace(
        layer, starts=tuple(formulas), pads=bool((margins > 0).any()), crops=bool((margins < 0).any())
    )
