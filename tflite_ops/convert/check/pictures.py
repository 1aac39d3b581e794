"""Makes up something like a picture: flat and striped patches of strong colours on a shaded ground."""

import numpy as np

from tflite_ops.convert.base import Array

_PATCHES = 24
# The side of the first and of the last patch, as a share of the picture's.
_SIDES = (0.6, 0.1)
_STRIPED_SHARE = 0.25
# Stripes advance by up to this many radians a pixel.
_FINEST_STRIPES = 1.5
# As from a sensor. It leaves no exact ties, which two programs would round in different ways.
_GRAIN = 0.02


def made_up_picture(shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Values in 0..1. The channels are taken to be the shorter of the second and the last axis."""
    channel_axis = 1 if shape[1] < shape[-1] else len(shape) - 1
    spatial = [axis for axis in range(1, len(shape)) if axis != channel_axis]
    colour_shape = [1 if axis in spatial else size for axis, size in enumerate(shape)]
    positions = np.ogrid[tuple(slice(size) for size in shape)]

    shade = sum(positions[axis] / shape[axis] for axis in spatial) / max(1, len(spatial))
    picture = np.empty(shape, np.float32)
    picture[...] = random.random(colour_shape) * (1 - shade) + random.random(colour_shape) * shade
    for number, side in enumerate(np.geomspace(*_SIDES, _PATCHES)):
        box = [slice(None)] * len(shape)
        for axis in spatial:
            length = max(1, round(side * shape[axis]))
            start = random.integers(shape[axis] - length + 1)
            box[axis] = slice(start, start + length)
        colour = random.random(colour_shape)
        if number % 2:
            colour = colour.round()
        if random.random() < _STRIPED_SHARE:
            phase = sum(positions[axis] * random.uniform(-1, 1) * _FINEST_STRIPES for axis in spatial)
            colour = colour * (1 + np.sin(phase)) / 2
        picture[tuple(box)] = np.broadcast_to(colour, shape)[tuple(box)]
    return picture * (1 - _GRAIN) + random.random(shape, np.float32) * _GRAIN
