"""Where the channels are, in the source and in the file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Shape = tuple[int, ...]


def last_order(rank: int) -> Shape:
    """The permutation that moves the channels to the end. A tensor with no spatial axis stays as it is."""
    return (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))


def first_order(rank: int) -> Shape:
    return inverse(last_order(rank))


def end_order(rank: int, input_ranks: Iterable[int]) -> Shape:
    """`last_order` for an end of a model. One with fewer axes than an input is a mask, with no channels."""
    return last_order(rank) if rank >= max(input_ranks, default=0) else tuple(range(rank))


def channels_last_shapes(shapes: Iterable[Shape], inputs: Sequence[Shape]) -> list[Shape]:
    """For the ends of a model that takes `inputs`."""
    return [tuple(shape[axis] for axis in end_order(len(shape), map(len, inputs))) for shape in shapes]


def inverse(order: Shape) -> Shape:
    return tuple(np.argsort(order).tolist())


@dataclass(frozen=True)
class Ends:
    """The types and the layout that the ends of a channels-first source must have in the file."""

    input_types: Sequence[np.dtype[Any]]
    output_types: Sequence[np.dtype[Any]]
    channels_last: bool
