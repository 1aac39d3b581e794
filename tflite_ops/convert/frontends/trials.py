"""Runs a source at many sizes, to learn which it takes and how the sizes of its layers follow them."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.layout import Shape, channels_last_shapes
from tflite_ops.convert.base.opening import Extent, Gap, Opening
from tflite_ops.convert.frontends import Sizing, random_inputs
from tflite_ops.convert.frontends.gaps import Gaps
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Node

log = logging.getLogger("tflite_ops.convert")

_Seen = TypeVar("_Seen")
Shapes = tuple[Shape, ...]

# Heights and widths, most awkward first. Each level of a network halves them, and rounds where they are odd.
_SIZES = (
    *((127, 159), (97, 65), (74, 91), (85, 118), (67, 96), (64, 99), (66, 70), (95, 64)),
    *((68, 76), (72, 104), (80, 112), (96, 160), (128, 192), (64, 128), (192, 64)),
)
# Added to the example's, for a network that needs large pictures or sizes of a certain form.
_INCREASES = ((32, 64), (64, 32), (128, 96), (256, 128), (128, 256), (16, 48), (1, 3))
_LEAST_SIZES = 4
_MORE_IN_BATCH = (1, 2)
_PICTURE_RANK = 4
_MOST_COLOURS = 4


@dataclass(frozen=True)
class Trials(Generic[_Seen]):
    shapes: list[Shapes]
    """The inputs' shapes, starting with the example's."""
    seen: list[_Seen]
    """What each run showed. It is empty if the source runs only at the example's sizes."""
    traced: int
    """The trial at which to convert."""

    def inputs_to_trace(self, example: Arrays) -> Arrays:
        return _inputs(example, self.shapes[self.traced])

    def opening(
        self,
        gaps: Gaps,
        extent: Callable[[Node], Sequence[Extent | None]],
        outputs: Callable[[_Seen], Sequence[Shape]],
    ) -> Opening:
        """`extent` gives what the trials showed of a gap, and `outputs` the shapes of one trial's outputs."""
        return Opening(
            [channels_last_shapes(shapes, shapes) for shapes in self.shapes],
            self.traced,
            [
                Gap(node.outputs[0].name, layer, extent(node) if self.seen and layer.is_told_its_size else ())
                for node, layer in gaps.layers.items()
            ],
            gaps.pins,
            self.shapes[1:] if self.seen else [],
            [channels_last_shapes(outputs(seen), self.shapes[0]) for seen in self.seen],
        )


def try_sizes(
    example: Arrays,
    sizing: Sizing,
    declared: Sequence[Collection[int]] | None,
    run: Callable[[Arrays], _Seen],
    detail: Callable[[_Seen], int] = lambda _: 0,
) -> Trials[_Seen] | None:
    """None if no size is to be opened.

    `declared` has the open axes of each input, and is None for a source that declares no sizes at all. `run`
    raises where the source refuses its inputs. The source is converted where `detail` is highest.
    """
    if sizing == "fixed":
        return None
    shapes = tuple(array.shape for array in example)
    open_axes = declared or [()] * len(shapes)
    pictures = [_picture_axes(shape, axes, sizing) for shape, axes in zip(shapes, open_axes, strict=True)]
    if sizing == "open" and not any(pictures):
        raise ConversionError("resizable needs an input of 4 axes: a batch of pictures")
    if declared is not None and any(set(a) - set(b) for a, b in zip(pictures, open_axes, strict=True)):
        log.warning(
            "The source fixes its sizes, so the file can be compared with it at those only. At others, "
            "a layer whose size was that of an earlier tensor follows that tensor"
        )
        return Trials([shapes, *(_resized(shapes, pictures, size) for size in _SIZES)], [], 0)
    batched = [0 in axes for axes in open_axes]
    if not any(pictures) and not any(batched):
        return None

    runs = _Runs(example, run)
    if any(pictures) and (fault := runs.vary_pictures(pictures)):
        if sizing == "open":
            raise ConversionError(f"the file cannot be resizable: {fault}")
        log.warning("The file keeps the example's height and width: %s", fault)
    # At the example's sizes, a height and a width may well be equal, and a deep tensor's may be 1.
    traced = max(list(runs.seen)[1:] or [shapes], key=lambda trial: detail(runs.seen[trial]))
    larger = [_with_batch(traced, batched, more) for more in _MORE_IN_BATCH if any(batched)]
    traced = next(iter([trial for trial in larger if runs.attempt(trial)]), traced)
    if len(runs.seen) == 1:
        return None
    return Trials(list(runs.seen), list(runs.seen.values()), list(runs.seen).index(traced))


class _Runs(Generic[_Seen]):
    def __init__(self, example: Arrays, run: Callable[[Arrays], _Seen]) -> None:
        self._example = example
        self._shapes = tuple(array.shape for array in example)
        self._run = run
        self._refusal = ""
        self.seen = {self._shapes: run(example)}

    def attempt(self, shapes: Shapes) -> bool:
        try:
            if shapes not in self.seen:
                self.seen[shapes] = self._run(_inputs(self._example, shapes))
        except Exception as error:
            reason = (str(error).strip() or type(error).__name__).splitlines()[0]
            self._refusal = f"at {shapes[0]} it says: {reason}"
        return shapes in self.seen

    def vary_pictures(self, pictures: Sequence[Shape]) -> str | None:
        """If the source takes too few sizes to learn from, it forgets them and says so."""
        for size in _SIZES:
            self.attempt(_resized(self._shapes, pictures, size))
        own = next(
            [shape[a] for a in axes] for shape, axes in zip(self._shapes, pictures, strict=True) if axes
        )
        for increase in _INCREASES:
            if len(self.seen) <= _LEAST_SIZES:
                larger = [old + more for old, more in zip(own, increase, strict=False)]
                self.attempt(_resized(self._shapes, pictures, larger))
        if len(self.seen) >= _LEAST_SIZES:
            return None
        self.seen = {self._shapes: self.seen[self._shapes]}
        return f"the source itself takes hardly any other size; {self._refusal}"


def _picture_axes(shape: Shape, declared: Collection[int], sizing: Sizing) -> Shape:
    """An input's height and width, as far as they are to be opened."""
    if len(shape) != _PICTURE_RANK:
        return ()
    has_colours_last = shape[3] <= _MOST_COLOURS < shape[1] and 3 not in declared
    axes = (1, 2) if has_colours_last else (2, 3)
    return tuple(axis for axis in axes if sizing == "open" or axis in declared)


def _resized(shapes: Shapes, pictures: Sequence[Shape], size: Sequence[int]) -> Shapes:
    """The first picture gets `size`, and the others stay in proportion to it."""
    first = next([shape[a] for a in axes] for shape, axes in zip(shapes, pictures, strict=True) if axes)
    resized = [list(shape) for shape in shapes]
    for shape, axes in zip(resized, pictures, strict=True):
        for axis, old, new in zip(axes, first, size, strict=False):
            shape[axis] = max(1, shape[axis] * new // old)
    return tuple(map(tuple, resized))


def _with_batch(shapes: Shapes, batched: Sequence[bool], more: int) -> Shapes:
    pairs = zip(shapes, batched, strict=True)
    return tuple((shape[0] + more, *shape[1:]) if is_open else shape for shape, is_open in pairs)


def _inputs(example: Arrays, shapes: Shapes) -> Arrays:
    made_up = random_inputs(zip(shapes, (array.dtype for array in example), strict=True))
    return tuple(old if old.shape == new.shape else new for old, new in zip(example, made_up, strict=True))
