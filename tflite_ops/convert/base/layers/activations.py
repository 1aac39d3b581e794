"""Activations whose options a converter drops."""

from collections.abc import Sequence
from dataclasses import dataclass

from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.layers.layer import Layer, OutputSize
from tflite_ops.graph import Tensor, table


@dataclass(frozen=True)
class Elu(Layer):
    """The builtin has an alpha of 1."""

    alpha: float

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        if self.alpha == 1:
            return emit.op("ELU", [x])
        below = emit.op("ELU", [emit.binary("MINIMUM", x, 0)])
        return emit.binary("ADD", emit.op("RELU", [x]), emit.binary("MUL", below, self.alpha))


@dataclass(frozen=True)
class Gelu(Layer):
    uses_tanh: bool

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        return emit.op("GELU", inputs, options=table("GeluOptions", approximate=self.uses_tanh))
