"""Where the channels are, in the source and in the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Shape = tuple[int, ...]


def last_order(rank: int) -> Shape:
    """The permutation that moves the channels to the end. A tensor with no spatial axis stays as it is."""
    return (0, *range(2, rank), 1) if rank > 2 else tuple(range(rank))


def first_order(rank: int) -> Shape:
    return tuple(np.argsort(last_order(rank)).tolist())


@dataclass(frozen=True)
class Ends:
    """The types and the layout that the ends of a channels-first source must have in the file."""

    input_types: Sequence[np.dtype[Any]]
    output_types: Sequence[np.dtype[Any]]
    channels_last: bool
