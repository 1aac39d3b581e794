"""How a size depends on the sizes of a graph's inputs."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple


class Source(NamedTuple):
    """An axis of one of the graph's inputs."""

    position: int
    axis: int


# By how much a size grows for each cell that a source gains, rounding apart; None where we cannot tell.
# It is empty for a size that no resize changes. It is never modified, so tensors can share one.
Growth = dict[Source, Fraction | None]


def scaled(growth: Growth, factor: Fraction | int) -> Growth:
    if factor == 1:
        return growth
    return {source: None if rate is None else rate * factor for source, rate in growth.items()}


def blurred(growths: Iterable[Growth]) -> Growth:
    """A size that depends on all of these, in some unknown way."""
    return {source: None for growth in growths for source in growth}
