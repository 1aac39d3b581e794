"""How real values are stored in int8."""

from collections.abc import Mapping

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.graph import Quantization, Tensor

Ranges = Mapping[Tensor, tuple[float, float]]

INT8 = np.dtype(np.int8)
LOWEST = -128
HIGHEST = 127
# The version of most builtins that first took int8.
INT8_VERSION = 2
# For each op with weights as its second input, their axis that has a scale for each index.
FILTER_AXES = {"CONV_2D": 0, "TRANSPOSE_CONV": 0, "FULLY_CONNECTED": 0, "DEPTHWISE_CONV_2D": 3}


def spanning(low: float, high: float) -> Quantization:
    scale = (high - low) / (HIGHEST - LOWEST) or 1.0
    return Quantization((scale,), (round(LOWEST - low / scale),))


def filter_peaks(op: str, weights: Array) -> Array:
    """The largest magnitude in each filter, shaped to broadcast over the weights."""
    others = tuple(axis for axis in range(weights.ndim) if axis != FILTER_AXES[op])
    return np.asarray(np.abs(weights).max(others, keepdims=True))


def real_values(tensor: Tensor, stored: Array) -> Array:
    if not (given := tensor.quantization) or stored.dtype.kind == "f":
        return stored
    return (stored.astype(np.float32) - np.float32(given.zero_point[0])) * np.float32(given.scale[0])


def stored_values(tensor: Tensor, real: Array) -> Array:
    if not (given := tensor.quantization) or real.dtype.kind != "f":
        return real
    limits = np.iinfo(tensor.dtype)
    steps: Array = np.clip(np.rint(real / given.scale[0]) + given.zero_point[0], limits.min, limits.max)
    return steps.astype(tensor.dtype)
