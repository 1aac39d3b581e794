"""Runs a guessed unpool beside the scatter that it would replace."""

from collections.abc import Iterator

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.evaluate import Probe, RunError
from tflite_ops.convert.base.pairs import pool_options
from tflite_ops.convert.passes.scatter.guesses import Guess
from tflite_ops.convert.passes.scatter.route import Route
from tflite_ops.convert.passes.shapes import Shapes
from tflite_ops.graph import Graph, Model, Tensor

_RANDOM_IMAGES = 2
# Whole numbers up to this size add up exactly in any order.
_LARGEST_VALUE = 1 << 12


class Proof:
    def __init__(self, model: Model, graph: Graph, route: Route, trials: list[Shapes]) -> None:
        self._model, self._graph, self._route, self._trials = model, graph, route, trials

    def holds(self, guess: Guess) -> bool:
        """The two must agree wherever the scatter runs, and at some size it must run on every case."""
        route, unpooled = self._route, guess.nodes[-1].outputs[0]
        fed = list(dict.fromkeys([route.pool.inputs[0], guess.values, *route.shapes, *route.zeros]))
        is_covered = False
        try:
            scatter = Probe(self._model, self._graph, fed, [guess.result])
            extended = Graph(nodes=self._graph.nodes + guess.nodes)
            unpool = Probe(self._model, extended, list(dict.fromkeys(fed + guess.like)), [unpooled])
            for trial in self._trials:
                is_whole = True
                for case in self._cases(guess, trial):
                    try:
                        expected = scatter(case)[guess.result]
                    except RunError:
                        is_whole = False
                        continue
                    if not np.array_equal(unpool(case)[unpooled], expected):
                        return False
                is_covered |= is_whole
        except RunError:
            return False
        return is_covered

    def _cases(self, guess: Guess, trial: Shapes) -> Iterator[dict[Tensor, Array]]:
        route, random = self._route, np.random.default_rng(0)
        known = {x: np.zeros(trial[x], x.dtype) for x in (*route.zeros, *guess.like)}
        known |= {shape: np.array(trial[x]) for shape, x in route.shapes.items()}
        image = route.pool.inputs[0]
        for pixels in _images(trial[image], pool_options(route.pool).extent, random):
            values = random.integers(-_LARGEST_VALUE, _LARGEST_VALUE, trial[guess.values])
            yield known | {image: pixels, guess.values: values}


def _images(shape: tuple[int, ...], extent: tuple[int, ...], random: np.random.Generator) -> Iterator[Array]:
    """Noise, then grids of peaks that in turn make each cell of each window its maximum."""
    for _ in range(_RANDOM_IMAGES):
        yield random.integers(np.iinfo(np.int8).max, size=shape, dtype=np.int8)
    for corner in np.ndindex(extent):
        image = np.zeros(shape, np.int8)
        image[
            (slice(None), *(slice(start, None, step) for start, step in zip(corner, extent, strict=True)))
        ] = 1
        yield image
