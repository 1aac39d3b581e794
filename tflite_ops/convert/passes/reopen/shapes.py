"""The shape of each tensor in each trial."""

from collections.abc import Iterator

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import set_sizes
from tflite_ops.convert.base.layers.layer import OutputSize
from tflite_ops.convert.base.layout import Shape
from tflite_ops.convert.base.opening import Opening
from tflite_ops.graph import Graph, Tensor


def varies(rows: Array) -> Array:
    """For each axis, whether it is open."""
    result: Array = (rows != rows[0]).any(axis=0)
    return result


class TrialShapes:
    """Gives an array with a row for each trial, the example first, and a column for each axis."""

    def __init__(self, graph: Graph, opening: Opening) -> None:
        self.count = len(opening.trials)
        self.traced_trial = opening.traced
        self.are_seen = bool(opening.tried)
        """Whether the source ran in every trial. If not, it ran in the first."""
        self._rows: dict[Tensor, Array] = {}
        self._traced: dict[Tensor, Shape] = {}
        for position, tensor in enumerate(graph.inputs):
            self.set(tensor, np.array([trial[position] for trial in opening.trials], int))

    def __getitem__(self, tensor: Tensor) -> Array:
        return self._rows[tensor] if tensor in self._rows else self.repeated(tensor.shape)

    def repeated(self, shape: Shape) -> Array:
        return np.tile(np.array(shape, int), (self.count, 1))

    def set(self, tensor: Tensor, rows: Array) -> None:
        """Also opens the axes that vary, and gives the tensor the example's sizes."""
        self._traced.setdefault(tensor, tensor.shape)
        example = tuple(rows[0].tolist())
        set_sizes(tensor, [None if is_open else n for n, is_open in zip(example, varies(rows), strict=True)])
        tensor.shape = example
        if varies(rows).any():
            self._rows[tensor] = rows

    def is_open(self, tensor: Tensor) -> bool:
        return tensor in self._rows

    def traced(self, tensor: Tensor) -> Shape:
        """The shape that the converter saw."""
        return self._traced.get(tensor, tensor.shape)

    def latest_first(self) -> Iterator[Tensor]:
        return reversed(list(self._rows))

    def apply(self, size: OutputSize, x: Tensor) -> Array:
        rows = self[x].copy()
        rows[:, size.measured_axes()] = self[size.measured][:, size.measured_axes()]
        columns = [formula(column) for formula, column in zip(size.formulas, rows.T, strict=True)]
        return np.stack([np.broadcast_to(column, self.count) for column in columns], axis=1)
