"""Means and norms. A converter divides by the example's number of cells, and reshapes to its sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.convert.base.layers.layer import SAME, Formula, Layer, OutputSize
from tflite_ops.graph import Tensor, table


def reduce(emit: Emitter, op: str, x: Tensor, axes: Sequence[int]) -> Tensor:
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.sizes)]
    return emit.op(op, [x, as_tensor(sorted(axes))], sizes, options=table("ReducerOptions", keepDims=True))


@dataclass(frozen=True)
class Reduction(Layer):
    """Keeps each of `axes`, with one cell."""

    axes: tuple[int, ...]

    def formulas(self, rank: int) -> Sequence[Formula]:
        return [Formula.constant(1) if axis in self.axes else SAME for axis in range(rank)]


@dataclass(frozen=True)
class Mean(Reduction):
    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        return reduce(emit, "MEAN", inputs[0], self.axes)


@dataclass(frozen=True)
class Maximum(Reduction):
    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        return reduce(emit, "REDUCE_MAX", inputs[0], self.axes)


@dataclass(frozen=True)
class GroupNorm(Layer):
    """In 2D. With a group for each channel, it is an instance norm."""

    groups: int
    epsilon: float
    scale: np.ndarray[tuple[int], np.dtype[np.float32]] | None = None
    shift: np.ndarray[tuple[int], np.dtype[np.float32]] | None = None

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        centred = emit.binary("SUB", x, self._mean(emit, x))
        variance = self._mean(emit, emit.binary("MUL", centred, centred))
        factor = emit.op("RSQRT", [emit.binary("ADD", variance, self.epsilon)])
        if self.scale is not None:
            factor = emit.binary("MUL", factor, self.scale)
        y = emit.binary("MUL", centred, factor)
        return y if self.shift is None else emit.binary("ADD", y, self.shift)

    def _mean(self, emit: Emitter, x: Tensor) -> Tensor:
        """For each channel, the mean of its group."""
        means = reduce(emit, "MEAN", x, (1, 2))
        batch, _, _, channels = means.sizes
        width = x.shape[-1] // self.groups
        if width == 1:
            return means
        by_group = reduce(emit, "MEAN", emit.reshape(means, [batch, 1, self.groups, width]), [3])
        spread = emit.binary("MUL", by_group, np.ones(width))
        return emit.reshape(spread, [batch, 1, 1, channels])
