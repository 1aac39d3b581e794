"""Finds the source's tensors in the converted graph by shape and value, since converters keep no link."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.check.cells import differences, fault_in_scores
from tflite_ops.graph import Tensor

Order = tuple[int, ...]
_MOST_PERMUTED_AXES = 5
_SMALLEST_NORMAL = np.finfo(np.float32).tiny


def locate_landmarks(computed: Mapping[Tensor, Array], landmarks: Sequence[Array]) -> dict[Tensor, int]:
    """For each landmark in turn, the tensor of its shape that is nearest in value, with its number."""
    located: dict[Tensor, int] = {}
    for number, value in enumerate(landmarks):
        alike = [tensor for tensor, got in computed.items() if got.squeeze().shape == value.squeeze().shape]
        if alike:
            nearest = min(alike, key=lambda tensor: _distance(computed[tensor].ravel(), value.ravel()))
            located.setdefault(nearest, number)
    return located


def nearest_order(got: Array, scores: Array) -> Order:
    """The order of axes in which `scores` come nearest to `got`, which has as many cells."""
    orders = list(_orders(got.squeeze().shape, scores.squeeze().shape))
    return min(orders, key=lambda order: _distance(got, arranged(scores, order, got.shape)))


def arranged(scores: Array, order: Order, shape: tuple[int, ...]) -> Array:
    return scores.squeeze().transpose(order).reshape(shape)


def _orders(wanted: tuple[int, ...], shape: tuple[int, ...]) -> Iterator[Order]:
    """Those that give the wanted shape or, where a converter has joined some axes, all of them."""
    axes = tuple(range(len(shape)))
    orders = list(itertools.permutations(axes)) if len(axes) <= _MOST_PERMUTED_AXES else [axes]
    fitting = [order for order in orders if tuple(shape[axis] for axis in order) == wanted]
    return iter(fitting or orders)


def _distance(got: Array, expected: Array) -> float:
    return float(np.nan_to_num(differences(got, expected)).mean(dtype=np.float64))


def agree_when_rescaled(got: Array, scores: Array, tolerance: float) -> bool:
    """Whether one scale and one shift turn `scores` into `got`."""
    for order in _orders(got.squeeze().shape, scores.squeeze().shape):
        expected = arranged(scores, order, got.shape)
        if not (np.isfinite(expected).all() and np.isfinite(got).all() and np.ptp(expected)):
            continue
        line = np.polynomial.Polynomial.fit(expected.ravel(), got.ravel(), 1)
        if not fault_in_scores(got, line(expected), tolerance):
            return True
    return False


def agree_under_softmax(got: Array, scores: Array, tolerance: float) -> bool:
    """A softmax over the last axis ignores a shift along it, so converters drop the usual `x - max(x)`."""

    def lowered(x: Array) -> Array:
        return np.asarray(x - x.max(-1, keepdims=True))

    orders = _orders(got.squeeze().shape, scores.squeeze().shape)
    choices = (lowered(arranged(scores, order, got.shape)) for order in orders)
    return any(not fault_in_scores(lowered(got), expected, tolerance) for expected in choices)


def without_ties(x: Array, tile: Sequence[int]) -> Array:
    """Raises the first maximum of each tile by a hair, since XNNPACK's pool would break a tie by columns."""
    batch, height, width, channels = x.shape
    tiles = x.reshape(batch, height // tile[0], tile[0], width // tile[1], tile[1], channels)
    cells = tiles.transpose(0, 1, 3, 5, 2, 4).reshape(-1, tile[0] * tile[1]).copy()
    winners = np.arange(len(cells)), cells.argmax(1)
    best = cells[winners]
    # The next float after zero is a denormal, which runtimes flush.
    cells[winners] = np.where(best == 0, _SMALLEST_NORMAL, np.nextafter(best, np.float32(np.inf)))
    raised = cells.reshape(batch, height // tile[0], width // tile[1], channels, *tile)
    return raised.transpose(0, 1, 4, 2, 5, 3).reshape(x.shape)
