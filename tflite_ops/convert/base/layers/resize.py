"""Nearest, linear and cubic resizes, in each of ONNX's coordinate modes, which include PyTorch's."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tflite_ops.convert.base.emit import Emitter, Size, known
from tflite_ops.convert.base.layers.layer import SAME, Formula, Layer, OutputSize, UnfitSizeError
from tflite_ops.convert.base.layers.reals import Reals, clip, is_constant, is_within, positions, real
from tflite_ops.convert.base.layers.taps import Tap, mix
from tflite_ops.graph import Tensor, table

COORDINATE_MODES = (
    "asymmetric",
    "align_corners",
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
)
_ROUNDINGS: dict[str, Callable[[Reals], Reals]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}
# Two ways of working out a coordinate differ by rounding. This share of the size is taken for that.
_COORDINATE_TOLERANCE = 5e-7
_RADII = {"linear": 1, "cubic": 2}
_LARGEST_DENOMINATOR = 1000
_LARGEST_SIZE = 1 << 14
# An open resize becomes a builtin if the two read the same cells at all of these sizes.
_SCALED_SIZES = range(2, 256)
_UNRELATED_SIZES = range(2, 48)
_VERSION_WITH_HALF_PIXELS = 3

# An input's size and the output's.
_Pair = tuple[int, int]


@dataclass(frozen=True)
class Resize(Layer):
    """The fields have the values of ONNX's attributes."""

    mode: str
    coordinates: str
    rounding: str = "floor"
    scales: tuple[float, ...] | None = None
    """For each spatial axis, if the source gives these. They need not be the ratio of the sizes."""
    divides: bool = False
    """onnxruntime divides by the scale, and PyTorch multiplies by its inverse. That decides ties."""
    cubic_coefficient: float = -0.75
    antialias: bool = False
    exclude_outside: bool = False

    is_told_its_size = True

    def formulas(self, rank: int) -> Sequence[Formula] | None:
        if self.scales is None:
            return None
        ratios = [Fraction(scale).limit_denominator(_LARGEST_DENOMINATOR) for scale in self.scales]
        return [SAME, *(Formula(times=r.numerator, divisor=r.denominator) for r in ratios), SAME]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        if size.declare(x)[1:] == list(x.sizes[1:]) and None not in x.sizes[1:]:
            return x
        if None in (*x.sizes[1:], *size.declare(x)[1:]):
            self._require_open_form(size)
        if builtin := self._builtin(x, size):
            return builtin.write(emit, x, size)
        axes = zip(emit.sizes_of(x)[1:-1], size.compute(emit, x)[1:-1], strict=True)
        for axis, (before, after) in enumerate(axes):
            # A scale just above 1 keeps the size. PyTorch then copies the axis, and onnxruntime does not.
            is_copied = not (self.divides and self.scales and self.scales[axis] != 1)
            if not (is_copied and isinstance(before, int) and before == after):
                x = mix(emit, x, 1 + axis, self._taps(axis, before, after))
        return x

    def sources(self, axis: int, before: Size, after: Size) -> Reals:
        """Where each cell of the output lies in the input. For a nearest resize, that is one of its cells."""
        coordinates = self._coordinates(axis, real(before), real(after), positions(after))
        if self.mode == "nearest":
            coordinates = _ROUNDINGS[self.rounding](coordinates)
        is_wide = self.mode == "cubic" or self.antialias
        return coordinates if is_wide else clip(coordinates, 0, real(before) - 1)

    def _coordinates(self, axis: int, before: Reals, after: Reals, cells: Reals) -> Reals:
        if self.coordinates == "align_corners":
            steps = np.maximum(after - 1, np.float32(1))
            return cells * (before - 1) / steps if self.divides else cells * ((before - 1) / steps)
        if self.coordinates != "asymmetric":
            cells = cells + 0.5
        scale = np.float32(self.scales[axis]) if self.scales else after / before
        if self.divides:
            scaled = cells / scale
        else:
            scaled = cells * (np.float32(1 / self.scales[axis]) if self.scales else before / after)
        match self.coordinates:
            case "half_pixel":
                return scaled - 0.5
            case "pytorch_half_pixel":
                # A lone cell takes the first of the input.
                return (scaled - 0.5) * np.minimum(after - 1, np.float32(1))
            case "half_pixel_symmetric":
                offset = before / 2 * (1 - after / (scale * before))
                if isinstance(offset, np.floating):
                    # As onnxruntime does.
                    return (offset + cells.astype(np.float64) / scale - 0.5).astype(np.float32)
                return offset + scaled - 0.5
        return scaled

    def _taps(self, axis: int, before: Size, after: Size) -> list[Tap]:
        sources = self.sources(axis, before, after)
        if self.mode == "nearest":
            return [Tap(sources)]
        stretch = 1.0
        if self.antialias:
            stretch = max(1.0, 1 / self.scales[axis] if self.scales else real(before) / real(after))
        reach = math.ceil(_RADII[self.mode] * stretch)
        last, whole = real(before) - 1, np.floor(sources)
        taps = []
        for offset in range(1 - reach, 1 + reach):
            cells = whole + offset
            distances = cells - sources if offset > 0 else sources - cells
            weights = self._kernel(distances / stretch if self.antialias else distances)
            if self.exclude_outside:
                weights = weights * is_within(cells, last)
            if not is_constant(weights, 0):
                taps.append(Tap(clip(cells, 0, last), weights))
        if not self.antialias and not self.exclude_outside:
            return taps
        total = sum(tap.weights for tap in taps)
        return [Tap(tap.cells, tap.weights / total) for tap in taps]

    def _kernel(self, distances: Reals) -> Reals:
        """A triangle, or Keys's cubic. Both of its pieces are 0 where they meet, so they can be added."""
        if self.mode == "linear":
            return np.maximum(1 - distances, 0)
        a, near, far = self.cubic_coefficient, np.minimum(distances, 1), clip(distances, 1, 2)
        return ((a + 2) * near - (a + 3)) * near * near + 1 + a * (((far - 5) * far + 8) * far - 4)

    def _require_open_form(self, size: OutputSize) -> None:
        if self.antialias:
            raise UnfitSizeError("the number of cells that it blends changes with the size")
        if (self.mode, self.coordinates) == ("nearest", "half_pixel_symmetric"):
            raise UnfitSizeError("it settles ties in float64")
        for formula in size.spatial:
            if formula.times > 1 and not formula.plus and formula.step == 1:
                scale, sizes = formula.times / formula.divisor, np.arange(_LARGEST_SIZE)
                product = sizes.astype(np.float32) * np.float32(scale) if self.divides else sizes * scale
                if (np.floor(product) != formula(sizes)).any():
                    raise UnfitSizeError(f"its size depends on how a product with {scale:g} is rounded")

    def _builtin(self, x: Tensor, size: OutputSize) -> "_Builtin | None":
        if len(x.shape) != 4 or self.antialias:
            return None
        pairs = [_possible_sizes(x, size, axis) for axis in (1, 2)]
        for builtin in _BUILTINS:
            if all(_reads_alike(self, builtin.meaning, axis, pairs[axis]) for axis in (0, 1)):
                return builtin
        return None


@dataclass(frozen=True)
class _Builtin:
    meaning: Resize
    align_corners: bool = False
    half_pixels: bool = False

    def write(self, emit: Emitter, x: Tensor, size: OutputSize) -> Tensor:
        sizes = size.compute(emit, x)
        op, options = "RESIZE_BILINEAR", "ResizeBilinearOptions"
        if self.meaning.mode == "nearest":
            op, options = "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighborOptions"
        flags = table(options, alignCorners=self.align_corners, halfPixelCenters=self.half_pixels)
        y = emit.op(op, [x, emit.vector(sizes[1:3])], known(sizes), options=flags)
        if self.align_corners or self.half_pixels:
            emit.nodes[-1].version = _VERSION_WITH_HALF_PIXELS
        return y


_BUILTINS = (
    _Builtin(Resize("linear", "half_pixel"), half_pixels=True),
    _Builtin(Resize("linear", "align_corners"), align_corners=True),
    _Builtin(Resize("linear", "asymmetric")),
    _Builtin(Resize("nearest", "asymmetric")),
    _Builtin(Resize("nearest", "tf_half_pixel_for_nn"), half_pixels=True),
    _Builtin(Resize("nearest", "align_corners", "round_prefer_ceil"), align_corners=True),
)


def _possible_sizes(x: Tensor, size: OutputSize, axis: int) -> tuple[_Pair, ...]:
    before, after = x.sizes[axis], size.declare(x)[axis]
    if before is None and size.measured is x:
        scaled = ((count, size.formulas[axis](count)) for count in _SCALED_SIZES)
        return tuple(pair for pair in scaled if pair[1] == after or pair[1] > 1)
    choices = ([count] if count else _UNRELATED_SIZES for count in (before, after))
    return tuple((first, second) for first, second in itertools.product(*choices))


@functools.lru_cache
def _reads_alike(one: Resize, other: Resize, axis: int, pairs: tuple[_Pair, ...]) -> bool:
    return one.mode == other.mode and all(
        np.abs(one.sources(axis, *pair) - other.sources(axis, *pair)).max()
        <= _COORDINATE_TOLERANCE * max(pair)
        for pair in pairs
    )
