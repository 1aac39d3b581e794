"""How a model wants its colours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tflite_ops.errors import ArgumentError, ArgumentTypeError

WHITE = 255
Colours = tuple[float, ...]


@dataclass(frozen=True)
class Normalization:
    """The model gets (level / 255 - mean) / std. Each is one number, or one for red, green and blue.

    None stands for what has not been stated.
    """

    mean: Colours | None = None
    std: Colours | None = None
    bgr: bool = False  # The model takes blue first.

    @staticmethod
    def checked(mean: ArrayLike | None, std: ArrayLike | None, bgr: bool = False) -> "Normalization":
        deviations = _colours("std", std)
        if deviations and min(map(abs, deviations)) < np.finfo(np.float32).tiny:
            raise ArgumentError("std must not be 0")
        return Normalization(_colours("mean", mean), deviations, bool(bgr))

    @property
    def is_stated(self) -> bool:
        return bool(self.mean or self.std)

    @property
    def keeps_levels(self) -> bool:
        """Whether the model gets the levels themselves, from 0 to 255."""
        mean, std = self.per_colour(3)
        return not any(mean) and bool(np.allclose(std, 1 / WHITE))

    def over(self, other: "Normalization") -> "Normalization":
        """With what this one leaves unstated taken from `other`."""
        return Normalization(self.mean or other.mean, self.std or other.std, self.bgr or other.bgr)

    def per_colour(self, channels: int) -> tuple[Colours, Colours]:
        """The mean and the std of each colour that an input with so many channels takes."""
        mean = self.mean or (0.0,)
        std = self.std or (1.0,)
        if channels > 1:
            return mean * (3 // len(mean)), std * (3 // len(std))
        if len(mean) > 1 or len(std) > 1:
            raise ArgumentError("the model takes grey pictures, so mean and std take one number each")
        if self.bgr:
            raise ArgumentError("the model takes grey pictures, so bgr has no effect")
        return mean, std


def _colours(name: str, given: ArrayLike | None) -> Colours | None:
    if given is None:
        return None
    values = np.ravel(given)
    if values.dtype.kind not in "iuf":
        raise ArgumentTypeError(f"{name} must be one number or three, not {given!r}")
    if len(values) not in (1, 3) or not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise ArgumentError(f"{name} must be one finite number or three, not {given!r}")
    return tuple(map(float, values))
