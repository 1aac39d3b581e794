"""Pool and unpool as docs/ops.md defines them, in plain NumPy, and random cases for the kernels."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

VALUE_TYPES = ["float32", "float16", "float64", "int8", "uint8", "int16", "int32", "int64"]


def _last(array, layout):
    return array if layout == "channels_last" else np.moveaxis(array, 1, -1)


def _front_padding(padding, axis, windows, stride, extent, size):
    return max(0, (windows - 1) * stride + extent - size) // 2 if padding == "same" else padding[axis][0]


def _extents(kernel, dilation):
    return [d * (k - 1) + 1 for k, d in zip(kernel, dilation, strict=True)]


def _unravel(indices, shape):
    """NumPy 2.4 gives wrong places for a large array whose last axis is 1."""
    return [places.reshape(indices.shape) for places in np.unravel_index(indices.ravel(), shape)]


def _numbering(shape, layout, index):
    """The flat index of each element of an array of this shape, channels last."""
    numbers = _last(np.arange(math.prod(shape)).reshape(shape), layout)
    if index == "plane":
        plane = np.arange(math.prod(numbers.shape[1:-1])).reshape(1, *numbers.shape[1:-1], 1)
        return np.broadcast_to(plane, numbers.shape)
    return numbers % math.prod(shape[1:]) if index == "image" else numbers


def pool(x, kernel_size, stride, padding, dilation, layout, index, ceil_mode=False):
    """Sizes have one entry per axis; padding is "same" or pairs. None if the options are not valid."""
    image = _last(x, layout)
    starts = []
    for axis, (size, step, extent) in enumerate(
        zip(image.shape[1:-1], stride, _extents(kernel_size, dilation), strict=True)
    ):
        if padding == "same":
            count = math.ceil(size / step)
        else:
            count = (math.ceil if ceil_mode else math.floor)((size + sum(padding[axis]) - extent) / step) + 1
            count -= ceil_mode and (count - 1) * step >= size + padding[axis][0]
        if count < 1:
            return None
        starts.append(np.arange(count) * step - _front_padding(padding, axis, count, step, extent, size))

    shape = (image.shape[0], *map(len, starts), image.shape[-1])
    values, indices = np.zeros(shape, x.dtype), np.full(shape, -1)
    numbers = None if index == "window" else _numbering(x.shape, layout, index)
    for offset, tap in enumerate(itertools.product(*map(range, kernel_size))):
        places = [start + t * d for start, t, d in zip(starts, tap, dilation, strict=True)]
        real = [(place >= 0) & (place < size) for place, size in zip(places, image.shape[1:-1], strict=True)]
        windows = (slice(None), *np.ix_(*real))
        cells = (slice(None), *np.ix_(*(place[keep] for place, keep in zip(places, real, strict=True))))
        old, new = values[windows], image[cells]
        wins = (indices[windows] < 0) | (new > old) | (np.isnan(old) & ~np.isnan(new))
        values[windows] = np.where(wins, new, old)
        indices[windows] = np.where(wins, offset if numbers is None else numbers[cells], indices[windows])
    if (indices < 0).any():
        return None
    return (
        (values, indices)
        if layout == "channels_last"
        else (np.moveaxis(values, -1, 1), np.moveaxis(indices, -1, 1))
    )


def unpool(
    values, indices, kernel_size, stride, padding, dilation, layout, index, output_size, overlap="last"
):
    batch, *windows, channels = _last(values, layout).shape
    shape = (batch, *output_size, channels) if layout == "channels_last" else (batch, channels, *output_size)
    found = _last(indices, layout).astype(np.int64)
    n, *sites, c = np.indices(found.shape)
    elements = _numbering(shape, layout, "tensor")
    if index == "window":
        taps, extents = _unravel(found, kernel_size), _extents(kernel_size, dilation)
        front = [
            _front_padding(padding, a, windows[a], stride[a], extents[a], output_size[a])
            for a in range(len(sites))
        ]
        targets = elements[
            (n, *(sites[a] * stride[a] - front[a] + taps[a] * dilation[a] for a in range(len(sites))), c)
        ]
    elif index == "plane":
        targets = elements[(n, *_unravel(found, output_size), c)]
    else:
        targets = found + (n * math.prod(shape[1:]) if index == "image" else 0)

    # Both rules go by the values' order in memory.
    targets = (targets if layout == "channels_last" else np.moveaxis(targets, -1, 1)).ravel()
    output = np.zeros(math.prod(shape), values.dtype)
    if overlap == "sum":
        with np.errstate(all="ignore"):
            np.add.at(output, targets, values.ravel())
    else:
        cells, last = np.unique(targets[::-1], return_index=True)
        output[cells] = values.ravel()[::-1][last]
    return output.reshape(shape)


def random_values(random, shape, dtype):
    """Values of both signs with many ties and, now and then, the type's extremes, NaN and infinities."""
    dtype = np.dtype(dtype)
    values = random.integers(-4, 5, shape).astype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        values += (random.random(shape) < 0.5) * random.normal(size=shape).astype(dtype)
        special = [np.nan, -np.nan, np.inf, -np.inf, -0.0, info.max, info.min, info.smallest_subnormal]
    else:
        special = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    chosen = random.random(shape) < random.choice([0, 0.02, 0.7])
    return np.where(chosen, random.choice(np.array(special, dtype), shape), values)


@dataclass
class Case:
    x: np.ndarray
    window: dict  # The arguments that pool and unpool share.
    ceil_mode: bool
    index_dtype: str
    overlap: str
    values: np.ndarray
    indices: np.ndarray

    @property
    def size(self):
        return _last(self.x, self.window["layout"]).shape[1:-1]

    def unpooled(self, indices=None):
        indices = self.indices if indices is None else indices
        return unpool(self.values, indices, **self.window, output_size=self.size, overlap=self.overlap)

    def __str__(self):
        return (
            f"{self.x.dtype}{self.x.shape} {self.window} {self.ceil_mode=} {self.index_dtype} {self.overlap}"
        )


def random_case(seed):
    """A valid pool with its right result. Half have windows that tile, as those take other kernels."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    while True:
        axes, tiles = pick(1, 2, 2, 3), pick(True, False)
        kernel = [pick(1, 2, 2, 2, 3, 4) for _ in range(axes)]
        stride = kernel if tiles else [pick(1, 2, 2, 3) for _ in kernel]
        window = {
            "kernel_size": kernel,
            "stride": stride,
            "padding": pick("same", [(0, 0)] * axes, [(pick(0, 0, 1, 2), pick(0, 1, 2)) for _ in kernel]),
            "dilation": [1 if tiles else pick(1, 1, 2, 3) for _ in kernel],
            "layout": pick("channels_last", "channels_first"),
            "index": pick("window", "window", "plane", "image", "tensor"),
        }
        channels, wide = pick((pick(1, 1, 2, 3, 5), True), (pick(4, 7, 8, 16, 19, 33, 64, 70, 131), False))
        size = [*random.integers(1, 7, axes - 1).tolist(), int(random.integers(1, 280 if wide else 14))]
        shape = (
            (pick(1, 2, 3), *size, channels)
            if window["layout"] == "channels_last"
            else (pick(1, 2), channels, *size)
        )
        x, ceil_mode = (
            random_values(random, shape, pick("float32", "float32", *VALUE_TYPES)),
            pick(True, False),
        )
        if result := pool(x, **window, ceil_mode=ceil_mode):
            index_dtype = pick("int32", "int64", "float32", *["uint8"] * 2 * (window["index"] == "window"))
            return Case(x, window, ceil_mode, index_dtype, pick("last", "sum"), *result)


def stray_indices(case, seed):
    """Flat indices of which some lie outside their own window."""
    random = np.random.default_rng(seed)
    count = _numbering(case.x.shape, case.window["layout"], case.window["index"]).max() + 1
    stray = random.random(case.indices.shape) < random.choice([0.01, 1])
    return np.where(stray, random.integers(0, count, case.indices.shape), case.indices)
