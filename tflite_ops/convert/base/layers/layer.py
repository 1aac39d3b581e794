"""What every layer does, and how its output's size is told to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar

from tflite_ops.convert.base.emit import Emitter, Size, known, name_after
from tflite_ops.graph import Graph, Node, Tensor

_Size = TypeVar("_Size")


@dataclass(frozen=True)
class Formula:
    """One size from another: (size * times + plus) // divisor * step. It can stand for a size in + and //."""

    times: int = 1
    plus: int = 0
    divisor: int = 1
    step: int = 1

    @staticmethod
    def constant(size: int) -> Formula:
        return Formula(times=0, plus=size)

    def __call__(self, size: _Size) -> _Size:
        given: Any = size if self.times else 0
        result: _Size = (given * self.times + self.plus) // self.divisor * self.step
        return result

    def __add__(self, more: int) -> Formula:
        assert self.step == 1
        return replace(self, plus=self.plus + more * self.divisor)

    def __floordiv__(self, divisor: int) -> Formula:
        assert self.step == 1
        return replace(self, divisor=self.divisor * divisor)

    def is_linear(self, times: int) -> bool:
        return self == Formula(times, self.plus)


SAME = Formula()


@dataclass(frozen=True)
class OutputSize:
    """A formula for each axis. The batch and the channels follow the layer's input, the rest `measured`."""

    measured: Tensor
    formulas: Sequence[Formula]
    kept: Sequence[int] = ()
    """Spatial axes that follow the layer's input too, as when a crop is made one axis at a time."""

    def measured_axes(self) -> list[int]:
        return [axis for axis in range(1, len(self.formulas) - 1) if axis not in self.kept]

    def compute(self, emit: Emitter, x: Tensor) -> list[Size]:
        sizes = emit.sizes_of(x)
        if self.measured is not x:
            measured = emit.sizes_of(self.measured)
            for axis in self.measured_axes():
                sizes[axis] = measured[axis]
        return [formula(size) for formula, size in zip(self.formulas, sizes, strict=True)]

    def declare(self, x: Tensor) -> list[int | None]:
        """The sizes, with None for those that are open."""
        return known(self.compute(Emitter(), x))

    @property
    def spatial(self) -> Sequence[Formula]:
        return self.formulas[1:-1]

    @property
    def is_a_copy(self) -> bool:
        return all(formula == SAME for formula in self.spatial)


class UnfitSizeError(Exception):
    """A layer cannot be written for sizes that are open in this way. The text says why."""


class Layer(ABC):
    """Reads channels-last tensors and writes one."""

    is_told_its_size: ClassVar[bool] = False
    """Whether the source gives the layer its output's size, which it may have taken from any other tensor."""

    def formulas(self, rank: int) -> Sequence[Formula] | None:
        """How the layer's own options make its output's sizes from its input's, if they do."""
        return [SAME] * rank

    @abstractmethod
    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        """Adds the layer's nodes. It may return its input, if it has nothing to do."""

    def fill(self, graph: Graph, gap: Node, size: OutputSize) -> list[Node]:
        """Puts the layer's nodes where `gap` was, and returns them."""
        emit = Emitter()
        [output] = gap.outputs
        result = self.write(emit, gap.inputs, size)
        if result in gap.inputs:
            graph.replace_uses(output, result)
            graph.replace(gap, [])
            return []
        for node in emit.nodes:
            name_after(node, output.name)
        emit.replace(graph, gap, [result])
        return emit.nodes
