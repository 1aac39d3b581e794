"""What is known of each tensor's sizes, and the limits found so far."""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.sizes.growth import Growth, Source

# A larger tensor holds data, not sizes.
MOST_SIZES = 64


class Limit(NamedTuple):
    """An input's axis may change by multiples of `step`, or not at all if that is None."""

    step: int | None
    reason: str


class Unfamiliar(Exception):
    """A rule does not know this form of its op."""


class Flow:
    """The rules report a node's hold on a size by one of four calls, from the surest to the weakest.

    A signature that leaves an axis open proves nothing, and one that fixes it proves nothing either: most
    files have none. It only settles the doubt of whether a constant was meant, or stands for a size.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.limits: dict[Source, Limit] = {}
        # The node at hand, as errors name it.
        self.label = ""
        self.growths: dict[Tensor, list[Growth]] = {}
        # Small tensors that are computed from shapes. Each element is a number or a Growth.
        self.computed: dict[Tensor, NDArray[Any]] = {}
        self._written_open: set[Source] = set()
        # If no result is open, only the input's signature was edited, after the file was written.
        has_open_results = any(t.shape_signature for node in graph.nodes for t in node.outputs)
        for position, tensor in enumerate(graph.inputs):
            sources = [Source(position, axis) for axis in range(len(tensor.shape))]
            self.growths[tensor] = [{source: Fraction(1)} for source in sources]
            if has_open_results:
                self._written_open.update(source for source in sources if is_open(tensor, source.axis))

    def axes(self, tensor: Tensor) -> list[Growth]:
        """A new list, with an entry for each axis."""
        return list(self.growths.get(tensor) or [{}] * len(tensor.shape))

    def knows(self, tensor: Tensor) -> bool:
        return tensor in self.computed or (tensor.data is not None and tensor.data.size <= MOST_SIZES)

    def values(self, tensor: Tensor) -> NDArray[Any]:
        """The elements of a tensor of sizes, each a number or a Growth."""
        if not self.knows(tensor):
            raise Unfamiliar
        return self.computed[tensor] if tensor in self.computed else np.asarray(tensor.data, object)

    def numbers(self, tensor: Tensor) -> list[int]:
        """The elements of a constant."""
        values = self.values(tensor).ravel().tolist()
        if not all(isinstance(value, int) for value in values):
            raise Unfamiliar
        return list(values)

    def fix(self, growth: Growth, reason: str) -> None:
        """The node cannot be right at any other size."""
        for source, rate in growth.items():
            # An unknown rate may be none at all, as in a picture that is padded to a set size.
            if rate is not None or source not in self._written_open:
                self._limit(source, None, reason)

    def fix_unless_open(self, tensor: Tensor, axis: int, reason: str) -> None:
        """The node has a constant for this axis. It was meant only if the axis was open at this very node."""
        if not is_open(tensor, axis):
            self.fix(self.axes(tensor)[axis], reason)

    def doubt(self, growth: Growth, reason: str) -> None:
        """The node is sound in itself, but may stand for one that depended on the size."""
        for source in growth.keys() - self._written_open:
            self._limit(source, None, reason)

    def keep_rounding(self, growth: Growth, reason: str) -> None:
        """The node may be right only where this size is rounded as it was for the example.

        At one size, floor and ceiling, or SAME and explicit padding, can coincide. Converters swap them then.
        """
        for source in growth.keys() - self._written_open:
            rate = growth[source]
            self._limit(source, None if rate is None else rate.denominator, reason)

    def _limit(self, source: Source, step: int | None, reason: str) -> None:
        known = self.limits[source].step if source in self.limits else 1
        if known is None:
            return
        step = None if step is None else math.lcm(step, known)
        if step != known:
            self.limits[source] = Limit(step, f"{self.label} {reason}")


def is_open(tensor: Tensor, axis: int) -> bool:
    signature = tensor.shape_signature or ()
    return len(signature) == len(tensor.shape) and signature[axis] < 0


def operands(node: Node) -> list[Tensor]:
    return [tensor for tensor in node.inputs if tensor is not Node.ABSENT]
