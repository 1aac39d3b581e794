"""A weighted sum of cells along one axis, of which any resize or average can be made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.layers.reals import Reals, along, as_floats, as_indices, is_constant
from tflite_ops.graph import Tensor, table

# Older runtimes abort when they broadcast over more.
_MOST_AXES = 4


@dataclass(frozen=True)
class Tap:
    """For each cell of the output, one cell of the input and its share."""

    cells: Reals
    weights: Reals = 1.0


def mix(emit: Emitter, x: Tensor, axis: int, taps: Sequence[Tap]) -> Tensor:
    sizes = list(x.sizes)
    if len(sizes) > _MOST_AXES and None not in sizes:
        folded = [math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])]
        mixed = mix(emit, emit.reshape(x, folded), 1, taps)
        sizes[axis] = mixed.shape[1]
        return emit.reshape(mixed, sizes)
    terms = []
    for tap in taps:
        cells = as_indices(tap.cells)
        [sizes[axis]] = cells.sizes
        term = emit.op("GATHER", [x, cells], sizes, options=table("GatherOptions", axis=axis))
        terms.append(weigh(emit, term, axis, tap.weights))
    total = terms.pop()
    for term in terms:
        total = emit.binary("ADD", total, term)
    return total


def weigh(emit: Emitter, x: Tensor, axis: int, weights: Reals) -> Tensor:
    if is_constant(weights, 1):
        return x
    return emit.binary("MUL", x, as_floats(along(weights, len(x.shape) - 1 - axis)))
