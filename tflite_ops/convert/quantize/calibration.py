"""Measures the range of values that each tensor needs."""

from collections.abc import Iterable

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import Probe
from tflite_ops.convert.base.pairs import label
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Model, Tensor

Ranges = dict[Tensor, tuple[float, float]]

# A few outliers would make every step coarse. A range ends a margin beyond all but this share of a sample's
# values, on average. The margin leaves a tensor with no long tail whole.
_OUTLIERS = 1e-3
_MARGIN = 1.5
# Rare values can be the signal, as with a small object, so a range keeps this share of its extreme.
_LEAST_KEPT = 0.5


def calibrate(model: Model, samples: Iterable[Arrays]) -> Ranges:
    """For each float tensor, a range that holds zero and nearly all of its values."""
    graph = model.main
    computed = [tensor for tensor in graph.tensors() if tensor.data is None]
    probe = Probe(model, graph, graph.inputs, computed)
    ends: dict[Tensor, list[Array]] = {tensor: [] for tensor in computed if tensor.dtype == np.float32}
    for number, sample in enumerate(samples):
        for tensor, value in probe(dict(zip(graph.inputs, sample, strict=True))).items():
            # The quantizer allocates the graph at its declared shapes, which must fit together.
            tensor.shape = value.shape
            if tensor not in ends:
                continue
            if not np.isfinite(value).all():
                node = graph.producer(tensor)
                where = f"after {label(graph, node)}" if node else "in it"
                raise ArgumentError(f"calibration input {number} has an infinity or a NaN {where}")
            ends[tensor].append(_ends(value))
    ranges = {}
    for tensor, rows in ends.items():
        lowest, low, high, highest = np.transpose(rows)
        kept = 1 if tensor in graph.inputs + graph.outputs else _LEAST_KEPT
        ranges[tensor] = -_reach(-low, -lowest, kept), _reach(high, highest, kept)
    return ranges


def _reach(usual: Array, extremes: Array, kept: float) -> float:
    return float(np.clip(_MARGIN * usual.mean(), kept * extremes.max(), extremes.max()))


def _ends(value: Array) -> Array:
    """The minimum, both ends without the outliers, and the maximum."""
    cells, count = np.append(value, np.float32(0)), int(value.size * _OUTLIERS)
    low, high = (np.partition(cells, rank)[rank] for rank in (count, -1 - count))
    return np.array([cells.min(), low, high, cells.max()], np.float64)
