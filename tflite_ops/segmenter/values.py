"""What a graph's layers prove about the values of its tensors, whatever the picture."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from tflite_ops.graph import Graph, Node, Tensor


class Values(NamedTuple):
    low: float = -math.inf
    high: float = math.inf
    # Whole numbers that come from a decision, such as an argmax or a comparison.
    are_labels: bool = False


_ANY = Values()
_UNIT = Values(0, 1)
_YES_OR_NO = Values(0, 1, True)
_FIXED = {
    **dict.fromkeys(("LOGISTIC", "SOFTMAX"), _UNIT),
    **dict.fromkeys(("GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "EQUAL", "NOT_EQUAL"), _YES_OR_NO),
    **dict.fromkeys(("LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"), _YES_OR_NO),
    "TANH": Values(-1, 1),
}
_CLAMPS = {"RELU": (0, math.inf), "RELU_N1_TO_1": (-1, 1), "RELU6": (0, 6), "RELU_0_TO_1": (0, 1)}
# By the schema's code.
_FUSED_CLAMPS = {1: "RELU", 2: "RELU_N1_TO_1", 3: "RELU6"}
# Each cell of the output is a cell of the input at this position.
_PICKS = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "DEPTH_TO_SPACE", "TILE"), 0),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE", "SPLIT_V", "UNPACK", "GATHER", "GATHER_ND"), 0),
    **dict.fromkeys(("RESIZE_NEAREST_NEIGHBOR", "MAX_POOL_2D", "REDUCE_MAX", "MIRROR_PAD", "REVERSE_V2"), 0),
    **dict.fromkeys(("CAST", "QUANTIZE", "DEQUANTIZE"), 0),
    "SPLIT": 1,
}
_MIXES = {"RESIZE_BILINEAR", "AVERAGE_POOL_2D", "MEAN"}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "ADD": lambda a, b: a + b,
    "SUB": lambda a, b: a - b,
    "MUL": lambda a, b: a * b if a and b else 0,
    "MAXIMUM": max,
    "MINIMUM": min,
}


def values_of(graph: Graph, wanted: Tensor) -> Values:
    ranges = _Ranges()
    for node in graph.nodes:
        ranges.follow(node)
    return ranges.of(wanted)


class _Ranges:
    def __init__(self) -> None:
        self._known: dict[Tensor, Values] = {}
        self._producers: dict[Tensor, Node] = {}

    def of(self, tensor: Tensor) -> Values:
        if tensor.data is None or not tensor.data.size or tensor.dtype.kind not in "biuf":
            return self._known.get(tensor, _ANY)
        data = tensor.data.astype(np.float64)
        if (given := tensor.quantization) and given.zero_point:
            data = (data - given.zero_point[0]) * given.scale[0]
        return Values(data.min(), data.max(), bool((data == np.rint(data)).all()))

    def follow(self, node: Node) -> None:
        try:
            values = self._computed(node)
        except (IndexError, TypeError, ValueError):
            # The operands are not what the op takes, which is for the runtime to say.
            values = _ANY
        if clamp := _FUSED_CLAMPS.get(getattr(node.options, "fusedActivationFunction", 0)):
            values = _clamped(values, *_CLAMPS[clamp])
        for tensor in node.outputs:
            self._known[tensor] = values
            self._producers[tensor] = node

    def _computed(self, node: Node) -> Values:
        if node.op in _FIXED:
            return _FIXED[node.op]
        if node.op in _CLAMPS:
            return _clamped(self.of(node.inputs[0]), *_CLAMPS[node.op])
        if node.op in _PICKS:
            return self.of(node.inputs[_PICKS[node.op]])
        if node.op in _MIXES:
            return self.of(node.inputs[0])._replace(are_labels=False)
        if node.op in ("ROUND", "FLOOR", "CEIL"):
            values = self.of(node.inputs[0])
            return Values(np.floor(values.low), np.ceil(values.high), math.isfinite(values.high - values.low))
        if node.op in ("ARG_MAX", "ARG_MIN"):
            return _choice(*node.inputs)
        if node.op in ("CONCATENATION", "PACK"):
            return _either(map(self.of, node.inputs))
        if node.op in ("SELECT", "SELECT_V2"):
            return _either(map(self.of, node.inputs[1:]))
        if node.op == "DIV" and self._is_softmax(node):
            return _UNIT
        if node.op == "DIV":
            divisor = self.of(node.inputs[1])
            inverse = Values(1 / divisor.high, 1 / divisor.low) if divisor.low > 0 else _ANY
            return _combined("MUL", self.of(node.inputs[0]), inverse)
        if node.op in _ARITHMETIC:
            return _combined(node.op, *map(self.of, node.inputs))
        return _ANY

    def _is_softmax(self, node: Node) -> bool:
        """Along any axis but the last, converters spell it exp(x) / sum(exp(x))."""
        powers, total = (self._producers.get(tensor) for tensor in node.inputs)
        if total and total.op in ("RESHAPE", "EXPAND_DIMS"):
            total = self._producers.get(total.inputs[0])
        if not powers or not total:
            return False
        return powers.op == "EXP" and total.op == "SUM" and total.inputs[0] is node.inputs[0]


def _clamped(values: Values, low: float, high: float) -> Values:
    return Values(min(max(values.low, low), high), min(max(values.high, low), high), values.are_labels)


def _choice(scores: Tensor, axis: Tensor) -> Values:
    count = None if axis.data is None else scores.sizes[axis.data.item(0)]
    return Values(0, count - 1 if count else math.inf, True)


def _either(choices: Iterable[Values]) -> Values:
    lows, highs, are_labels = zip(*choices, strict=True)
    return Values(min(lows), max(highs), all(are_labels))


def _combined(op: str, a: Values, b: Values) -> Values:
    corners = [_ARITHMETIC[op](float(x), float(y)) for x in a[:2] for y in b[:2]]
    if any(map(math.isnan, corners)):
        return _ANY
    return Values(min(corners), max(corners), a.are_labels and b.are_labels)
