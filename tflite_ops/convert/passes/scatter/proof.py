"""Runs a guessed unpool beside the scatter that it would replace."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.evaluate import Probe, RunError
from tflite_ops.convert.base.pairs import pool_options
from tflite_ops.convert.passes.scatter.guesses import Guess
from tflite_ops.convert.passes.scatter.route import Route
from tflite_ops.convert.passes.shapes import Shapes
from tflite_ops.graph import Graph, Model, Node, Tensor

Case = dict[Tensor, Array]

_RANDOM_IMAGES = 2
# Whole numbers up to this size add up exactly in any order.
_LARGEST_VALUE = 1 << 12


class Proof:
    def __init__(self, model: Model, graph: Graph, route: Route, trials: list[Shapes]) -> None:
        self._model, self._graph, self._route, self._trials = model, graph, route, trials

    def holds(self, guess: Guess) -> bool:
        """The two must agree wherever the scatter runs, and at some size it must run on every case."""
        unpooled = guess.nodes[-1].outputs[0]
        is_covered = False
        try:
            for trial in self._trials:
                first = next(self._cases(guess, trial))
                scatter = self._runner(self._graph.nodes, first, guess.result)
                unpool = self._runner(self._graph.nodes + guess.nodes, first, unpooled)
                is_whole = True
                for case in self._cases(guess, trial):
                    try:
                        expected = scatter(case)
                    except RunError:
                        is_whole = False
                        continue
                    if not np.array_equal(unpool(case), expected):
                        return False
                is_covered |= is_whole
        except RunError:
            return False
        return is_covered

    def _runner(self, nodes: list[Node], like: Case, result: Tensor) -> Callable[[Case], Array]:
        """The inputs are declared at the case's sizes. For an open size the file holds a mere stand-in."""
        fed = {x: replace(x, shape=value.shape, shape_signature=None) for x, value in like.items()}
        rewired = [replace(node, inputs=[fed.get(x, x) for x in node.inputs]) for node in nodes]
        probe = Probe(self._model, Graph(nodes=rewired), list(fed.values()), [result])
        return lambda case: probe({fed[x]: value for x, value in case.items()})[result]

    def _cases(self, guess: Guess, trial: Shapes) -> Iterator[Case]:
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
