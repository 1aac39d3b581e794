"""Reads an output as labels, by the rules that `Segmenter` reads it by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Model
from tflite_ops.metadata import read_metadata
from tflite_ops.segmenter.inputs import InputPlan, spatial_axes
from tflite_ops.segmenter.layout import Layout, find_layout, one_picture
from tflite_ops.segmenter.meaning import LABELS, LOGITS, PROBABILITIES, Meaning, find_meaning

__all__ = ["LABELS", "LOGITS", "PROBABILITIES", "Mask", "find_mask", "guess_mask"]

_LEAST_RANK_WITH_CLASSES = 4


@dataclass(frozen=True)
class Mask:
    layout: Layout
    channels: int
    meaning: Meaning
    """Its kind is None for a lone score that could be anything."""

    is_guessed: bool = False

    @property
    def threshold(self) -> float:
        """A lone score above this is class 1."""
        low, high = self.meaning.span
        return low + self.meaning.threshold * (high - low) if self.meaning.kind == PROBABILITIES else 0

    def class_axis(self, rank: int) -> int:
        """For an output with several channels."""
        pixel_axes = 1 if self.layout.flattened_stride else 2
        return min(1, rank - 1 - pixel_axes) if self.layout.channels_first else rank - 1

    def scores(self, output: Array) -> Array:
        """[cells, classes], of which the highest wins. Not for an output of labels."""
        output = output.astype(np.float32, copy=False)
        if self.channels > 1:
            return np.moveaxis(output, self.class_axis(output.ndim), -1).reshape(-1, self.channels)
        return np.stack([np.zeros(output.size, np.float32), output.ravel() - np.float32(self.threshold)], 1)

    def labels(self, output: Array) -> Array:
        """One for each cell."""
        labels: Array = output.ravel() if self.meaning.kind == LABELS else self.scores(output).argmax(1)
        return labels.astype(np.int64)


def find_mask(model: Model, number: int, x: Array, y: Array, run: Callable[[Array], Array]) -> Mask | None:
    """What an output is, if it is a mask of the model's one picture. The input `x` gave it as `y`.

    `run` gives its real values for a frame, and is called only if the layers do not show what they are.
    """
    graph = model.main
    tensor = graph.outputs[number]
    try:
        height, width = x.shape[spatial_axes(x.shape)]
        layout = find_layout(graph, tensor, y.shape, InputPlan(graph, None, None), (height, width), None)
    except ArgumentError:
        return None
    grid = layout.grid(one_picture(y.shape, len(x)), (height, width))
    if grid is None:
        return None
    try:
        notes = read_metadata(model).output(number)
        meaning = find_meaning(graph, tensor, grid.channels, notes, None, None, run)
    except ArgumentError:
        meaning = Meaning(None, max(2, grid.channels))
    return Mask(layout, grid.channels, meaning)


def guess_mask(output: Array) -> Mask | None:
    """For volumes, and for models of several inputs: the classes are on the shorter of two axes."""
    if output.ndim < _LEAST_RANK_WITH_CLASSES or output.dtype.kind != "f":
        return None
    channels = min(output.shape[1], output.shape[-1])
    layout = Layout(channels_first=output.shape[1] < output.shape[-1])
    return Mask(layout, channels, Meaning(LOGITS, channels), is_guessed=True) if channels > 1 else None
