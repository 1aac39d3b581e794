"""Softplus and the log-sum-exp family, in forms that never take the exponential of a large number."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.convert.base.layers.layer import Layer, OutputSize
from tflite_ops.convert.base.layers.reductions import Reduction, reduce
from tflite_ops.graph import Tensor

# From here on, softplus(x) is x in float32.
_LINEAR_FROM = 20.0
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Softplus(Layer):
    """log(1 + exp(beta * x)) / beta, and x itself where beta * x is above the threshold."""

    beta: float = 1.0
    threshold: float = _LINEAR_FROM

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        scaled = x if self.beta == 1 else emit.binary("MUL", x, self.beta)
        y = emit.binary("ADD", emit.op("RELU", [scaled]), _softplus_beyond_relu(emit, scaled))
        if self.beta != 1:
            y = emit.binary("MUL", y, 1 / self.beta)
        if self.threshold >= _LINEAR_FROM:
            return y
        is_linear = emit.op("GREATER", [scaled, as_tensor(self.threshold, np.float32)], dtype=bool)
        return emit.select(is_linear, x, y)


# log(sigmoid(x)) = -softplus(-x).
LOG_SIGMOID = Softplus(beta=-1.0)


@dataclass(frozen=True)
class LogAddExp(Layer):
    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        a, b = inputs
        larger = emit.binary("MAXIMUM", a, b)
        gap = emit.binary("SUB", emit.binary("MINIMUM", a, b), _finite(emit, larger))
        return emit.binary("ADD", larger, _softplus_beyond_relu(emit, gap))


@dataclass(frozen=True)
class Mish(Layer):
    """x * tanh(softplus(x)). With e = exp(x) and n = e * (e + 2), that is x * n / (n + 2)."""

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        e = emit.op("EXP", [emit.binary("MINIMUM", x, _LINEAR_FROM)])
        n = emit.binary("MUL", e, emit.binary("ADD", e, 2))
        return emit.binary("MUL", x, emit.binary("DIV", n, emit.binary("ADD", n, 2)))


@dataclass(frozen=True)
class LogSumExp(Reduction):
    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        peak = _finite(emit, reduce(emit, "REDUCE_MAX", x, self.axes))
        return emit.binary("ADD", _log_sum_exp(emit, emit.binary("SUB", x, peak), self.axes), peak)


@dataclass(frozen=True)
class LogSoftmax(Layer):
    axes: tuple[int, ...]

    def write(self, emit: Emitter, inputs: Sequence[Tensor], size: OutputSize) -> Tensor:
        [x] = inputs
        if self.axes == (len(x.shape) - 1,):
            return emit.op("LOG_SOFTMAX", [x])
        lowered = emit.binary("SUB", x, reduce(emit, "REDUCE_MAX", x, self.axes))
        return emit.binary("SUB", lowered, _log_sum_exp(emit, lowered, self.axes))


def _log_sum_exp(emit: Emitter, x: Tensor, axes: Sequence[int]) -> Tensor:
    return emit.op("LOG", [reduce(emit, "SUM", emit.op("EXP", [x]), axes)])


def _finite(emit: Emitter, x: Tensor) -> Tensor:
    """An infinity less itself would be NaN."""
    return emit.binary("MINIMUM", emit.binary("MAXIMUM", x, -_LARGEST), _LARGEST)


def _softplus_beyond_relu(emit: Emitter, x: Tensor) -> Tensor:
    """log(1 + u) with u = exp(-|x|). The sum loses a small u, so it is held between u - u^2 / 2 and u."""
    u = emit.op("EXP", [emit.op("NEG", [emit.op("ABS", [x])])])
    rough = emit.op("LOG", [emit.binary("ADD", u, 1)])
    least = emit.binary("MUL", u, emit.binary("ADD", emit.binary("MUL", u, -0.5), 1))
    return emit.binary("MINIMUM", emit.binary("MAXIMUM", rough, least), u)
