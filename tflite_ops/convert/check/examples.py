"""The inputs on which a file is checked: the caller's, and our own.

Noise looks like background to a trained network, zeros hide every weight, and an overflow shows only on large
values. So our own are pictures as well as noise, in each range that models take, at several sizes.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.pairs import pools, unpools
from tflite_ops.convert.check.pictures import made_up_picture
from tflite_ops.convert.frontends import Exported, Trace
from tflite_ops.graph import Graph, Tensor

log = logging.getLogger("tflite_ops.convert")

# A nudge is this many of the least steps between floats: about the rounding of one layer.
_NUDGE_STEPS = 8
# An input with fewer axes is a setting, such as a scale, and not a signal.
_LEAST_SIGNAL_RANK = 2


@dataclass(frozen=True)
class Example:
    """Inputs in the source's layout, and what the source makes of them."""

    name: str
    exported: Exported
    given: Arrays
    may_be_far_out: bool = False
    """Whether it is ours, and hundreds of times as large as what most models take."""

    @cached_property
    def inputs(self) -> Arrays:
        """As the converted graph takes them."""
        return self.exported.to_model_layout(self.given)

    @property
    def varies(self) -> bool:
        arrays = [x for x in self.given if x.size > 1]
        return not arrays or any((x != x.flat[0]).any() for x in arrays)

    @cached_property
    def source(self) -> Trace:
        return self.exported.run(self.given)

    @cached_property
    def nudged(self) -> Trace:
        """The source on inputs that differ in their last bits, which shows how much rounding matters."""
        random = np.random.default_rng(0)
        return self.exported.run(tuple(_nudged(x, random) for x in self.given))


def _nudged(x: Array, random: np.random.Generator) -> Array:
    """Upwards only, since a convolution would average errors of both signs away."""
    if x.dtype.kind != "f":
        return x
    reach = _NUDGE_STEPS * float(max(np.finfo(x.dtype).eps, np.finfo(np.float32).eps))
    return np.asarray(x * random.uniform(1, 1 + 2 * reach, x.shape), x.dtype)


@dataclass(frozen=True)
class _Recipe:
    kind: str
    low: int
    high: int
    more_batch: int = 0
    # Each open spatial axis in turn becomes `size * factor + extra`.
    growth: tuple[tuple[float, int], ...] = ((1, 0),)


# Many networks take only multiples of some number, which a size times two or plus 32 usually is.
_RECIPES = (
    _Recipe("picture", 0, 1, growth=((1, 1), (1, 3))),
    _Recipe("picture", -1, 1, growth=((1, 0), (2, 0))),
    _Recipe("picture", 0, 255, growth=((1, 32), (1, 0))),
    _Recipe("noise", -1, 1, more_batch=1, growth=((0.5, 0), (0.75, 0))),
)


def own_examples(callers: Example, graph: Graph, settings: set[Tensor]) -> Iterator[Example]:
    """`graph` is the converted one, which says what is open. Its `settings` keep the example's values.

    Inputs that the source refuses are left out.
    """
    exported = callers.exported
    random = np.random.default_rng(1)
    is_signal = [
        _is_signal(x) and t not in settings for t, x in zip(graph.inputs, exported.inputs, strict=True)
    ]
    open_axes = [
        axes if signal else [] for axes, signal in zip(_open_axes(exported, graph), is_signal, strict=True)
    ]
    own_shapes = [x.shape for x in exported.inputs]

    def first_taken(recipe: _Recipe, *choices: Sequence[tuple[int, ...]]) -> Iterator[Example]:
        for shapes in dict.fromkeys(map(tuple, choices)):
            arrays = tuple(
                _made_up(recipe, shape, x.dtype, random) if signal else x
                for x, shape, signal in zip(exported.inputs, shapes, is_signal, strict=True)
            )
            sizes = " and ".join(str(x.shape) for x in arrays)
            example = Example(
                f"our own {recipe.kind} in {recipe.low}..{recipe.high}, {sizes}",
                exported,
                arrays,
                recipe.high > 1,
            )
            if _is_taken(example, callers):
                yield example
                return

    if not any(is_signal):
        return
    known_to_run = exported.opening.tried if exported.opening else ()
    for number, recipe in enumerate(_RECIPES):
        grown = [_grown(shape, axes, recipe) for shape, axes in zip(own_shapes, open_axes, strict=True)]
        yield from first_taken(recipe, *known_to_run[number : number + 1], grown, own_shapes)
    # Open sizes of two inputs need not be equal: one may be 1, and broadcast.
    resizable = [number for number, axes in enumerate(open_axes) if axes]
    for number in resizable if len(resizable) > 1 else ():
        shapes = list(own_shapes)
        shapes[number] = tuple(1 if axis in open_axes[number] else n for axis, n in enumerate(shapes[number]))
        if shapes != own_shapes:
            yield from first_taken(_RECIPES[-1], shapes)


def _is_taken(example: Example, callers: Example) -> bool:
    try:
        trace = example.source
    except Exception as error:
        # The source is the user's code, and may raise anything.
        log.debug("The source refuses %s: %s", example.name, error)
        return False
    # Out of its range a source may overflow by itself, and runtimes differ in where that starts.
    if _holds(trace, np.isnan):
        return False
    return not _holds(trace, np.isinf) or _holds(callers.source, np.isinf)


def _holds(trace: Trace, test: Callable[[Array], Array]) -> bool:
    values = [
        *trace.outputs,
        *(value for _, value in trace.landmarks),
        *(head.scores for head in trace.heads),
    ]
    return any(test(value).any() for value in values if value.dtype.kind == "f")


def _is_signal(x: Array) -> bool:
    """Wider integers are indices, labels or sizes, for which only the caller knows what is valid."""
    is_levels = x.dtype in (np.uint8, np.int8)
    return x.ndim >= _LEAST_SIGNAL_RANK and (x.dtype.kind == "f" or is_levels)


def inputs_read_as_indices(graph: Graph) -> set[Tensor]:
    """The inputs whose values become an unpool's indices without passing a pool."""
    indices = {tensor for node in unpools(graph) for tensor in node.inputs[1:2]}
    stops = set(pools(graph))
    for node in reversed(graph.nodes):
        if node not in stops and node.op != "SHAPE" and indices.intersection(node.outputs):
            indices.update(node.inputs)
    return indices.intersection(graph.inputs)


def _open_axes(exported: Exported, graph: Graph) -> list[list[int]]:
    """For each input, in the source's layout."""
    # Axis `a` has the size `a + 1`, so that each can be recognised after a change of layout.
    marked = exported.to_model_layout(tuple(np.zeros(range(1, x.ndim + 1), x.dtype) for x in exported.inputs))
    return [
        sorted(mark - 1 for mark, size in zip(x.shape, tensor.sizes, strict=True) if size is None)
        for x, tensor in zip(marked, graph.inputs, strict=True)
    ]


def _grown(shape: tuple[int, ...], open_axes: list[int], recipe: _Recipe) -> tuple[int, ...]:
    sizes = list(shape)
    if 0 in open_axes:
        sizes[0] += recipe.more_batch
    for turn, axis in enumerate(axis for axis in open_axes if axis):
        factor, extra = recipe.growth[turn % len(recipe.growth)]
        sizes[axis] = max(1, int(sizes[axis] * factor) + extra)
    return tuple(sizes)


def _made_up(
    recipe: _Recipe, shape: tuple[int, ...], dtype: np.dtype[np.generic], random: np.random.Generator
) -> Array:
    values = made_up_picture(shape, random) if recipe.kind == "picture" else random.random(shape, np.float32)
    low, high = recipe.low, recipe.high
    if dtype.kind != "f":
        limits = np.iinfo(dtype.name)
        low, high = limits.min, limits.max
    return (low + values * (high - low)).astype(dtype)
