"""Runs a segmentation model on a picture, and gives a label for each of its pixels."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from tflite_ops.cli.pictures import Normalisation, is_channels_first, spatial_axes, to_input
from tflite_ops.errors import ArgumentError

# A resizable model gets a larger picture scaled down to this, which bounds its memory.
MAX_PIXELS = 2048 * 2048
# Its input is padded to a multiple of this, which survives five halvings.
_MULTIPLE = 32
_MAX_CLASSES = 1 << 16


@dataclass(frozen=True)
class Labels:
    values: NDArray[np.uint16]
    classes: int


class Segmenter:
    def __init__(
        self,
        interpreter: Any,
        normalisation: Normalisation,
        size: tuple[int, int] | None = None,
        threshold: float | None = None,
        output: int = 0,
    ) -> None:
        inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
        if len(inputs) != 1:
            raise ArgumentError(f"the model has {len(inputs)} inputs; run gives it one picture")
        if not 0 <= output < len(outputs):
            raise ArgumentError(f"there is no output {output}: the model has {len(outputs)}")
        self._interpreter, self._normalisation, self._threshold = interpreter, normalisation, threshold
        self._input, self._output = inputs[0], outputs[output]
        self._shape: list[int] = self._input["shape"].tolist()
        self._channels_first = is_channels_first(self._shape)
        self._spatial = spatial_axes(self._shape)
        # None where the picture decides.
        self._size = size or [
            n if n > 0 else None for n in self._input["shape_signature"][self._spatial].tolist()
        ]
        interpreter.allocate_tensors()

    def __call__(self, picture: Image.Image) -> Labels:
        scale = min(1, math.sqrt(MAX_PIXELS / (picture.width * picture.height)))
        own = (picture.height, picture.width)
        size = [fixed or max(1, round(n * scale)) for fixed, n in zip(self._size, own, strict=True)]
        padded = [fixed or -(-n // _MULTIPLE) * _MULTIPLE for fixed, n in zip(self._size, size, strict=True)]
        shape, margins = list(self._shape), [(0, 0)] * 4
        shape[self._spatial] = size
        margins[self._spatial] = [(0, whole - n) for whole, n in zip(padded, size, strict=True)]
        planes = self._planes(
            self._invoke(np.pad(to_input(picture, shape, self._normalisation), margins, "edge"))
        )
        box = (0, 0, planes.shape[2] * size[1] / padded[1], planes.shape[1] * size[0] / padded[0])
        return self._labels(planes, picture.size, box)

    def _invoke(self, x: NDArray[np.float32]) -> NDArray[Any]:
        if list(x.shape) != self._shape:
            self._interpreter.resize_tensor_input(self._input["index"], x.shape)
            self._shape = list(x.shape)
        self._interpreter.allocate_tensors()
        self._interpreter.set_tensor(self._input["index"], _stored(x, self._input))
        self._interpreter.invoke()
        y: NDArray[Any] = self._interpreter.get_tensor(self._output["index"])
        scale, zero_point = self._output["quantization"]
        return (y.astype(np.float32) - zero_point) * np.float32(scale) if scale else y

    def _planes(self, y: NDArray[Any]) -> NDArray[Any]:
        """The first result of the batch, as [channels, height, width]."""
        if y.ndim not in (3, 4) or not y.size or y.dtype.kind not in "biuf":
            raise ArgumentError(f"the model's output is {y.dtype} {list(y.shape)}, which is not a picture")
        if np.isnan(y).any():
            raise ArgumentError("the model's output holds NaN")
        if y.ndim == 3:
            return y[:1]
        return np.asarray(y[0]) if self._channels_first else np.moveaxis(y[0], -1, 0)

    def _labels(
        self, planes: NDArray[Any], size: tuple[int, int], box: tuple[float, float, float, float]
    ) -> Labels:
        def scaled(plane: NDArray[Any], method: Image.Resampling = Image.Resampling.BILINEAR) -> NDArray[Any]:
            return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(size, method, box))

        if len(planes) == 1 and planes.dtype.kind == "f":
            is_probability = planes.min() >= 0 and planes.max() <= 1
            threshold = (0.5 if is_probability else 0) if self._threshold is None else self._threshold
            return Labels((scaled(planes[0]) > threshold).astype(np.uint16), 2)
        classes = len(planes) if len(planes) > 1 else int(planes.max()) + 1
        if classes > _MAX_CLASSES or (len(planes) == 1 and planes.min() < 0):
            raise ArgumentError(f"the model's labels do not lie between 0 and {_MAX_CLASSES - 1}")
        if len(planes) == 1:
            # The model has taken the argmax itself. One picture does not show how many classes it knows.
            return Labels(scaled(planes[0], Image.Resampling.NEAREST).astype(np.uint16), max(classes, 256))
        # One plane at a time: all the scores at a photograph's size may not fit in memory.
        best = scaled(planes[0])
        labels = np.zeros(best.shape, np.uint16)
        for label, plane in enumerate(planes[1:], 1):
            scores = scaled(plane)
            labels[scores > best] = label
            best = np.maximum(best, scores)
        return Labels(labels, classes)


def _stored(x: NDArray[np.float32], details: dict[str, Any]) -> NDArray[Any]:
    """The values in the input's own type. An integer input with no scale takes levels from 0 to 255."""
    if not np.issubdtype(details["dtype"], np.integer):
        return x.astype(details["dtype"], copy=False)
    scale, zero_point = details["quantization"]
    limits = np.iinfo(details["dtype"])
    stored: NDArray[Any] = np.clip(np.rint(x / (scale or 1 / 255)) + zero_point, limits.min, limits.max)
    return stored.astype(details["dtype"])
