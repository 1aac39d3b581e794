"""What a model's input takes: its layout, and the size that a frame gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph
from tflite_ops.sizes import size_limits

Size = tuple[int, int]

# A resizable model gets a larger picture scaled down to this, which bounds its memory.
MAX_PIXELS = 2048 * 2048
# Its input is padded to a multiple of this, which survives five halvings.
_MULTIPLE = 32
_CHANNEL_COUNTS = (1, 3, 4)


def is_channels_first(sizes: Sequence[int | None]) -> bool:
    """Raises ArgumentError unless they are those of a batch of pictures. None is an open size."""
    if len(sizes) != 4 or not (sizes[3] in _CHANNEL_COUNTS or sizes[1] in _CHANNEL_COUNTS):
        shape = ", ".join("?" if size is None else str(size) for size in sizes)
        raise ArgumentError(f"the model's input has shape [{shape}], not 4 axes with 1, 3 or 4 channels")
    return sizes[3] not in _CHANNEL_COUNTS


def spatial_axes(sizes: Sequence[int | None]) -> slice:
    return slice(2, 4) if is_channels_first(sizes) else slice(1, 3)


@dataclass(frozen=True)
class _Axis:
    fixed: int | None
    # An open axis takes the sizes `offset + n * step`.
    step: int = _MULTIPLE
    offset: int = 0

    def padded(self, size: int) -> int:
        return self.fixed or size + (self.offset - size) % self.step


class InputPlan:
    def __init__(self, graph: Graph, size: Size | None, max_pixels: float | None) -> None:
        if len(graph.inputs) != 1:
            raise ArgumentError(f"the model has {len(graph.inputs)} inputs, and a frame fills only one")
        self.tensor = graph.inputs[0]
        sizes = self.tensor.sizes
        # Some files leave the channels open too. What they were written with is then all there is to go by.
        if len(sizes) == 4 and sizes[1] is None and sizes[3] is None:
            sizes = self.tensor.shape
        self.channels_first = is_channels_first(sizes)
        self._spatial = spatial_axes(sizes)
        self.channels = self.tensor.shape[1 if self.channels_first else 3]
        self._axes = [_Axis(fixed) for fixed in size] if size else self._axes_of(graph)
        self.is_open = any(axis.fixed is None for axis in self._axes)
        if max_pixels is not None and not self.is_open:
            raise ArgumentError("max_pixels has no effect, since the model's size is fixed")
        self._max_pixels = MAX_PIXELS if max_pixels is None else max_pixels

    def _axes_of(self, graph: Graph) -> list[_Axis]:
        limits = size_limits(graph) if None in self.tensor.sizes[self._spatial] else {}
        steps = {source.axis: limit.step for source, limit in limits.items()}
        axes = []
        for number in range(4)[self._spatial]:
            stored = self.tensor.shape[number]
            step = steps.get(number, 1)
            # A signature may call an axis open that a layer holds on to.
            if self.tensor.sizes[number] is not None or step is None:
                axes.append(_Axis(stored))
            else:
                axes.append(_Axis(None, math.lcm(step, _MULTIPLE), stored % step))
        return axes

    def shrinks(self, frame: Size) -> bool:
        """Whether only the limit on pixels keeps the model from seeing a frame at its own size."""
        return self.is_open and math.prod(frame) > self._max_pixels

    def fit(self, frame: Size) -> tuple[Size, Size]:
        """The size that a frame is scaled to, and the input's size, which may be padded."""
        scale = math.sqrt(self._max_pixels / math.prod(frame)) if self.shrinks(frame) else 1
        rows, columns = self._axes
        height = rows.fixed or max(1, round(frame[0] * scale))
        width = columns.fixed or max(1, round(frame[1] * scale))
        return (height, width), (rows.padded(height), columns.padded(width))

    def shape(self, size: Size) -> list[int]:
        shape = list(self.tensor.shape)
        shape[self._spatial] = size
        return shape
