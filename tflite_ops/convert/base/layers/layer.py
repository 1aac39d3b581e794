"""What every layer does, and how its output's size is told to it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from tflite_ops.convert.base.emit import Emitter, Size, known
from tflite_ops.graph import Tensor

_Size = TypeVar("_Size")


@dataclass(frozen=True)
class Formula:
    """One size from another: (size * times + plus) // divisor."""

    times: int = 1
    plus: int = 0
    divisor: int = 1

    @staticmethod
    def constant(size: int) -> "Formula":
        return Formula(times=0, plus=size)

    def __call__(self, size: _Size) -> _Size:
        given: Any = size if self.times else 0
        result: _Size = (given * self.times + self.plus) // self.divisor
        return result


SAME = Formula()


@dataclass(frozen=True)
class OutputSize:
    """A formula for each axis. The batch and the channels follow the input, and the rest `measured`."""

    measured: Tensor
    formulas: Sequence[Formula]

    def compute(self, emit: Emitter, x: Tensor) -> list[Size]:
        batch, *_, channels = emit.sizes_of(x)
        sizes = [batch, *emit.sizes_of(self.measured)[1:-1], channels]
        return [formula(size) for formula, size in zip(self.formulas, sizes, strict=True)]

    def declare(self, x: Tensor) -> list[int | None]:
        """The sizes, with None for those that are open."""
        return known(self.compute(Emitter(), x))

    @property
    def copies_sizes(self) -> bool:
        return all(formula == SAME for formula in self.formulas[1:-1])


class UnfitSizeError(Exception):
    """A layer cannot be written for sizes that are open in this way. The text says why."""


class Layer(ABC):
    """Reads channels-last tensors and writes one."""

    is_told_its_size = False
    """Whether the source gives the layer its output's size, which it may have taken from any other tensor."""

    def formulas(self, rank: int) -> Sequence[Formula] | None:
        """How the layer's own options make its output's sizes from its input's, if they do."""
        return [SAME] * rank

    @abstractmethod
    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        """Adds the layer's nodes. It may return its input, if it has nothing to do."""
