"""Pools without indices."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base.emit import Emitter, Size, known
from tflite_ops.convert.base.layers.layer import SAME, Formula, Layer, OutputSize
from tflite_ops.convert.base.layers.reals import Reals, along, as_floats, clip, is_within, positions, real
from tflite_ops.convert.base.layers.taps import Tap, mix, weigh
from tflite_ops.graph import Tensor, table
from tflite_ops.graph.options import MaxPoolOptions
from tflite_ops.graph.schema import enum_code
from tflite_ops.graph.windows import same_padding, window_count


def pooled_formulas(window: MaxPoolOptions) -> list[Formula]:
    axes = zip(window.extent, window.stride, window.pad_before, window.pad_after, strict=True)
    counts = [
        window_count(
            SAME, extent, stride, "same" if window.padding == "same" else (before, after), window.ceil_mode
        )
        for extent, stride, before, after in axes
    ]
    return [SAME, *counts, SAME]


@dataclass(frozen=True)
class _WindowPool(Layer):
    window: MaxPoolOptions

    def formulas(self, rank: int) -> Sequence[Formula]:
        return pooled_formulas(self.window)

    def _margins(self, x: Tensor) -> list[tuple[int, int]]:
        """The padding with which a VALID pool has the same windows."""
        window, margins = self.window, []
        for axis, count in enumerate(pooled_formulas(window)[1:-1]):
            size, before, stride = x.sizes[1 + axis], window.pad_before[axis], window.stride[axis]
            last_start = count.plus - stride if size is None else (count(size) - 1) * stride - size
            margins.append((before, max(0, last_start + window.extent[axis] - before)))
        return margins

    def _is_same(self, x: Tensor) -> bool:
        """Whether a SAME pool has the same windows."""
        window = self.window
        if window.padding == "same":
            return True
        counts = pooled_formulas(window)[1:-1]
        for axis, margins in enumerate(self._margins(x)):
            size, extent, stride = x.sizes[1 + axis], window.extent[axis], window.stride[axis]
            if size is None and stride > 1:
                return False
            # With a stride of 1, any size stands for all.
            size = size or extent
            count = window_count(size, extent, stride, "same")
            if count != counts[axis](size) or margins != same_padding(size, count, extent, stride):
                return False
        return bool(np.any(self._margins(x)))

    def _padded(self, emit: Emitter, x: Tensor, value: float) -> Tensor:
        return emit.pad(x, [(0, 0), *self._margins(x), (0, 0)], value)

    def _builtin(
        self, emit: Emitter, op: str, x: Tensor, padding: str, sizes: Sequence[int | None]
    ) -> Tensor:
        options = table("Pool2DOptions", padding=enum_code("Padding", padding))
        options.filterHeight, options.filterWidth = self.window.kernel
        options.strideH, options.strideW = self.window.stride
        return emit.op(op, [x], sizes, options=options)


@dataclass(frozen=True)
class MaxPool(_WindowPool):
    """In 2D, with no dilation."""

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        if self._is_same(x):
            return self._builtin(emit, "MAX_POOL_2D", x, "SAME", size.declare(x))
        return self._builtin(emit, "MAX_POOL_2D", self._padded(emit, x, -np.inf), "VALID", size.declare(x))


@dataclass(frozen=True)
class AveragePool(_WindowPool):
    """What `ceil_mode` adds beyond the padding is never counted. "same" padding is for the builtin alone."""

    counts_padding: bool
    divisor: int | None = None

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        window = self.window
        axes = list(zip(emit.sizes_of(x)[1:-1], size.compute(emit, x)[1:-1], strict=True))
        if len(axes) != 2 or window.extent != window.kernel:
            for axis, (before, after) in enumerate(axes):
                x = mix(emit, x, 1 + axis, self._taps(axis, before, after))
            return emit.binary("DIV", x, self.divisor) if self.divisor else x
        skips_padding = not self.counts_padding or not any(window.pad_before + window.pad_after)
        if skips_padding and not self.divisor and self._is_same(x):
            return self._builtin(emit, "AVERAGE_POOL_2D", x, "SAME", size.declare(x))
        y = self._builtin(emit, "AVERAGE_POOL_2D", self._padded(emit, x, 0), "VALID", size.declare(x))
        if self.divisor:
            return emit.binary("MUL", y, math.prod(window.kernel) / self.divisor)
        for axis, (front, back) in enumerate(self._margins(x)):
            counted_front, counted_back = self._counted_margins(axis)
            if front > counted_front or back > counted_back:
                y = weigh(emit, y, 1 + axis, window.kernel[axis] / self._cell_counts(axis, *axes[axis]))
        return y

    def _counted_margins(self, axis: int) -> tuple[int, int]:
        return (self.window.pad_before[axis], self.window.pad_after[axis]) if self.counts_padding else (0, 0)

    def _starts(self, axis: int, count: Size) -> Reals:
        return positions(count) * self.window.stride[axis] - self.window.pad_before[axis]

    def _cell_counts(self, axis: int, size: Size, count: Size) -> Reals:
        """How many cells of each window are counted."""
        front, back = self._counted_margins(axis)
        starts, dilation = self._starts(axis, count), self.window.dilation[axis]
        first = np.maximum(np.ceil((-front - starts) / dilation), 0)
        end = np.minimum(np.ceil((real(size) + back - starts) / dilation), self.window.kernel[axis])
        return end - first

    def _taps(self, axis: int, size: Size, count: Size) -> list[Tap]:
        share = 1 if self.divisor else 1 / self._cell_counts(axis, size, count)
        last, taps = real(size) - 1, []
        for offset in range(0, self.window.extent[axis], self.window.dilation[axis]):
            cells = self._starts(axis, count) + offset
            taps.append(Tap(clip(cells, 0, last), is_within(cells, last) * share))
        return taps


@dataclass(frozen=True)
class AdaptiveAveragePool(Layer):
    """PyTorch's, whose windows differ in size and may overlap. Each axis is a product with a matrix."""

    counts: tuple[int, ...]

    is_told_its_size = True

    def formulas(self, rank: int) -> Sequence[Formula]:
        return [SAME, *map(Formula.constant, self.counts), SAME]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        sizes, wanted = emit.sizes_of(x), size.compute(emit, x)
        for axis in range(1, len(sizes) - 1):
            outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
            matrix = _window_shares(sizes[axis], wanted[axis])
            planes = emit.reshape(x, [outer, sizes[axis], inner])
            product_sizes = known([outer, wanted[axis], inner])
            x = emit.op("BATCH_MATMUL", [matrix, planes], product_sizes, options=table("BatchMatMulOptions"))
            sizes[axis] = wanted[axis]
        return emit.reshape(x, wanted)


def _window_shares(size: Size, count: Size) -> Tensor:
    """A row for each window, and a column for each cell."""
    windows, cells = along(positions(count), 1), positions(size)
    starts = np.floor(windows * real(size) / real(count))
    ends = np.ceil((windows + 1) * real(size) / real(count))
    return as_floats(is_within(cells - starts, ends - starts - 1) / (ends - starts))
