"""Shows the two ends where a network's input and output lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops import graph
from tflite_ops.errors import ArgumentError
from tflite_ops.metadata import Normalization
from tflite_ops.segmenter import ends
from tflite_ops.segmenter.frames import levels_of
from tflite_ops.segmenter.inputs import InputPlan, Size, is_channels_first, spatial_axes
from tflite_ops.segmenter.layout import Grid, Layout, one_picture
from tflite_ops.segmenter.network import Network

# Types that the kernels lack go through a copy of this one.
_STAND_INS = {"f": np.dtype(np.float32), "i": np.dtype(np.int32), "u": np.dtype(np.int32)}


def scale_and_zero_point(tensor: graph.Tensor) -> tuple[float, int]:
    """The scale is 0 unless the tensor is quantized."""
    given = tensor.quantization
    if not given or tensor.dtype.kind == "f":
        return 0, 0
    if len(given.scale) > 1:
        raise ArgumentError(
            f"the tensor {tensor.name!r} has a scale for each channel, which is not supported"
        )
    return given.scale[0], next(iter(given.zero_point), 0)


def to_input(frame: Any, shape: Sequence[int], normalization: Normalization) -> NDArray[np.float32]:
    """What a float model with an input of this shape gets for a frame, repeated over its batch."""
    channels_first = is_channels_first(shape)
    channels = shape[1 if channels_first else 3]
    batch = np.empty(shape, np.float32)
    height, width = shape[spatial_axes(shape)]
    tensor = ends.Tensor(batch.ctypes.data, b"float32", height, width, channels, channels_first)
    colours = ends.Normalization(*normalization.per_colour(channels), normalization.bgr)
    levels = levels_of("frame", frame)
    ends.Scaler().write_input(ends.Frame.of(levels), None, colours, tensor)
    batch[1:] = batch[0]
    return batch


class InputEnd:
    def __init__(
        self, network: Network, plan: InputPlan, given: Normalization, stored: Normalization
    ) -> None:
        tensor = plan.tensor
        if tensor.dtype.kind not in _STAND_INS:
            raise ArgumentError(f"the model's input holds {tensor.dtype}, and not the levels of a picture")
        scale, zero_point = scale_and_zero_point(tensor)
        if tensor.dtype.kind != "f" and not scale:
            # Plain integers are raw levels. The metadata can only tell what the graph then does with them.
            stored = Normalization(bgr=stored.bgr)
            if tensor.dtype == np.int8 and not given.is_stated:
                raise ArgumentError(
                    "the model's input is int8 with no scale, so the levels 0 to 255 do not fit: "
                    "give mean (--mean), such as 0.502 for levels less 128"
                )
        elif tensor.dtype == np.uint8 and stored.keeps_levels and not given.is_stated:
            # Some writers say so of a quantized input that takes raw levels, whatever its scale.
            scale, zero_point = 0, 0
            stored = Normalization(bgr=stored.bgr)
        self.normalization = given.over(stored)
        mean, std = self.normalization.per_colour(plan.channels)
        self._colours = ends.Normalization(mean, std, self.normalization.bgr)
        self._network = network
        self._plan = plan
        self._type = tensor.dtype if tensor.dtype in ends.INPUT_TYPES else _STAND_INS[tensor.dtype.kind]
        self._tensor = ends.Tensor(
            type=ends.type_name(self._type),
            channels=plan.channels,
            channels_first=plan.channels_first,
            scale=scale,
            zero_point=zero_point,
        )

    def write(
        self, scaler: ends.Scaler, frame: ends.Frame, guide: ends.Frame | None, picture: Size, size: Size
    ) -> None:
        shape = self._plan.shape(size)
        self._network.resize(shape)
        tensor = self._tensor
        tensor.height, tensor.width = size
        tensor.picture_height, tensor.picture_width = picture
        copy = None if self._type == self._plan.tensor.dtype else np.empty(shape[1:], self._type)
        # Only addresses are held, since an array in a traceback would keep the interpreter from running.
        tensor.data = (self._network.input() if copy is None else copy).ctypes.data
        scaler.write_input(frame, guide, self._colours, tensor)
        if copy is not None:
            self._network.input()[0] = copy
        # Layers that normalize by the batch's own statistics need all of it to be the picture.
        if shape[0] > 1:
            self._network.input()[1:] = self._network.input()[0]


class OutputEnd:
    def __init__(self, network: Network, tensor: graph.Tensor, layout: Layout, batch: int) -> None:
        self._network = network
        self._layout = layout
        self._batch = batch
        self._scale, self._zero_point = scale_and_zero_point(tensor)
        self._needs_copy = tensor.dtype.kind == "u" and tensor.dtype.itemsize > 1
        self._copy: NDArray[Any] | None = None
        self._tensor = ends.Tensor(
            type=ends.type_name(np.dtype(np.float32) if self._needs_copy else tensor.dtype),
            channels_first=layout.channels_first,
            scale=self._scale,
            zero_point=self._zero_point,
        )

    def rescale(self, low: int, high: int) -> None:
        """Makes the kernels see these real values as 0 and 1."""
        scale = self._scale or 1
        self._tensor.scale = scale / (high - low)
        self._tensor.zero_point = self._zero_point + round(low / scale)

    def grid(self, size: Size) -> Grid:
        shape = self._network.output().shape
        grid = self._layout.grid(one_picture(shape, self._batch), size)
        if grid is None:
            raise ArgumentError(
                f"at {size[0]}x{size[1]} the output has shape {list(shape)}, which is no mask"
            )
        return grid

    def real_values(self) -> NDArray[np.float64]:
        return (self._network.output().astype(np.float64) - self._zero_point) * (self._scale or 1)

    def locate(self, picture: Size, size: Size) -> ends.Tensor:
        """The last run's output, for a picture of the first size in an input of the second."""
        tensor = self._tensor
        tensor.height, tensor.width, tensor.channels = self.grid(size)
        tensor.picture_height = tensor.height * picture[0] / size[0]
        tensor.picture_width = tensor.width * picture[1] / size[1]
        self._copy = self._network.output().astype(np.float32) if self._needs_copy else None
        tensor.data = (self._network.output() if self._copy is None else self._copy).ctypes.data
        return tensor
