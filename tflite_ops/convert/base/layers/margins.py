"""Pads and crops of the height and width."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base.emit import Emitter, Size, as_tensor, at_least
from tflite_ops.convert.base.layers.layer import SAME, Formula, Layer, OutputSize
from tflite_ops.convert.base.layers.reals import clip, positions, real
from tflite_ops.convert.base.layers.taps import Tap, mix
from tflite_ops.graph import Tensor, table

# The masks of a STRIDED_SLICE have one bit for each axis.
_BATCH_AND_CHANNELS = 0b1001


@dataclass(frozen=True)
class Margins(Layer):
    """Adds cells of one value around an image, or takes cells away."""

    starts: tuple[Formula, ...]
    """Where the output starts in the input, from how much longer the input is. A pad starts before 0."""
    growth: tuple[int, ...]
    """How much longer the output was when the source was traced."""
    value: float = 0
    pads: bool = True
    crops: bool = True

    is_told_its_size = True

    @staticmethod
    def between(
        before: Sequence[int], starts: Sequence[int], after: Sequence[int], value: float
    ) -> "Margins":
        """Given the spatial sizes on both sides."""
        growth = tuple(new - old for old, new in zip(before, after, strict=True))
        return Margins(tuple(map(Formula.constant, starts)), growth, value)

    def formulas(self, rank: int) -> Sequence[Formula]:
        return [SAME, *(SAME + more for more in self.growth), SAME]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        keeps_margins = size.measured is x and all(formula.is_linear(1) for formula in size.spatial)
        if keeps_margins:
            return self._write_constant(emit, x, [formula.plus for formula in size.spatial])
        axes = zip(emit.sizes_of(x)[1:-1], size.compute(emit, x)[1:-1], strict=True)
        spare = [old - new for old, new in axes]
        starts = [start(cells) for start, cells in zip(self.starts, spare, strict=True)]
        if self.pads:
            margins = [(0 - start, start - cells) for start, cells in zip(starts, spare, strict=True)]
            if self.crops:
                margins = [(at_least(front, 0), at_least(back, 0)) for front, back in margins]
                starts = [at_least(start, 0) for start in starts]
            y = emit.pad(x, [(0, 0), *margins, (0, 0)], self.value)
        else:
            y = x
        return crop_to(emit, y, starts, size, x) if self.crops else y

    def _write_constant(self, emit: Emitter, x: Tensor, growth: Sequence[int]) -> Tensor:
        margins = [
            (-start(-more), more + start(-more)) for start, more in zip(self.starts, growth, strict=True)
        ]
        kept = trim(emit, x, [(max(0, -front), max(0, -back)) for front, back in margins])
        added = [(max(0, front), max(0, back)) for front, back in margins]
        return emit.pad(kept, [(0, 0), *added, (0, 0)], self.value)


@dataclass(frozen=True)
class RepeatedMargins(Layer):
    """Pads with an image's own cells: the nearest ones, or those of its other side."""

    margins: Sequence[tuple[int, int]]
    wraps: bool

    def formulas(self, rank: int) -> Sequence[Formula]:
        return [SAME, *(SAME + sum(margin) for margin in self.margins), SAME]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        axes = zip(emit.sizes_of(x)[1:-1], self.margins, strict=True)
        for axis, (length, (front, back)) in enumerate(axes, 1):
            if front or back:
                cells, count = positions(length + (front + back)) - front, real(length)
                sources = cells - np.floor(cells / count) * count if self.wraps else clip(cells, 0, count - 1)
                x = mix(emit, x, axis, [Tap(sources)])
        return x


def trim(emit: Emitter, x: Tensor, cuts: Sequence[tuple[int, int]]) -> Tensor:
    """Takes so many cells from the front and the back of each spatial axis, whatever its size."""
    if not any(front or back for front, back in cuts):
        return x
    cuts = [(0, 0), *cuts, (0, 0)]
    begin = as_tensor([front for front, _ in cuts])
    end = as_tensor([-back for _, back in cuts])
    to_the_end = sum((back == 0) << axis for axis, (_, back) in enumerate(cuts))
    sizes = [size and size - sum(cut) for size, cut in zip(x.sizes, cuts, strict=True)]
    return _strided_slice(emit, x, begin, end, to_the_end, sizes)


def crop_to(
    emit: Emitter, x: Tensor, starts: Sequence[Size], size: OutputSize, layer_input: Tensor
) -> Tensor:
    fronts = [(start, 0) for start in starts if isinstance(start, int)]
    if size.is_a_copy and not size.kept and len(fronts) == len(starts):
        # Our delegate takes this form, and the convolution before it then computes no more than is kept.
        x = trim(emit, x, fronts)
        begin, end = as_tensor([0] * 4), emit.shape_of(size.measured)
    else:
        sizes = size.compute(emit, layer_input)[1:-1]
        ends = [start + count for start, count in zip(starts, sizes, strict=True)]
        begin, end = emit.vector([0, *starts, 0]), emit.vector([0, *ends, 0])
    return _strided_slice(emit, x, begin, end, _BATCH_AND_CHANNELS, size.declare(layer_input))


def _strided_slice(
    emit: Emitter, x: Tensor, begin: Tensor, end: Tensor, to_the_end: int, sizes: Sequence[int | None]
) -> Tensor:
    options = table("StridedSliceOptions", endMask=to_the_end)
    return emit.op("STRIDED_SLICE", [x, begin, end, as_tensor([1] * len(sizes))], sizes, options=options)
