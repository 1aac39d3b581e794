"""Follows sizes as numbers, from a SHAPE to the op that takes them as an operand."""

import functools
import math
import operator
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.graph import Node
from tflite_ops.sizes.flow import MOST_SIZES, Flow, Unfamiliar, operands
from tflite_ops.sizes.growth import Growth, blurred, scaled
from tflite_ops.sizes.slices import strided_ranges

_Size = int | float | Growth
_ARITHMETIC = {"ADD": operator.add, "SUB": operator.sub, "MUL": operator.mul, "FLOOR_DIV": operator.floordiv}


def follow_values(flow: Flow, node: Node) -> None:
    """Notes the elements of the node's outputs, if they are sizes."""
    if node.op == "SHAPE":
        flow.computed[node.outputs[0]] = np.array(flow.axes(node.inputs[0]), object)
        return
    inputs = operands(node)
    if not all(map(flow.knows, inputs)) or not all(math.prod(t.shape) <= MOST_SIZES for t in node.outputs):
        return
    # The length of a RANGE or a FILL depends on values, and they make data.
    if any(tensor.shape_signature for tensor in node.outputs):
        return
    try:
        results = np.asarray(_evaluate(flow, node), object).reshape(len(node.outputs), -1)
        flow.computed.update({t: row.reshape(t.shape) for t, row in zip(node.outputs, results, strict=True)})
    except (Unfamiliar, ArithmeticError, AttributeError, LookupError, ValueError):
        mixed = blurred(growths_among(flow, node))
        flow.computed.update({tensor: np.full(tensor.shape, mixed, object) for tensor in node.outputs})


def growths_among(flow: Flow, node: Node) -> list[Growth]:
    """Of the values that the node reads."""
    arrays = [flow.computed[tensor] for tensor in node.inputs if tensor in flow.computed]
    return [value for array in arrays for value in array.flat if isinstance(value, dict)]


def _evaluate(flow: Flow, node: Node) -> NDArray[Any] | _Size:
    values = [flow.values(tensor) for tensor in operands(node)]
    if node.op in ("CAST", "RESHAPE", "SQUEEZE", "EXPAND_DIMS"):
        return values[0]
    if node.op == "UNPACK":
        return np.moveaxis(values[0], node.options.axis, 0)
    if node.op == "CONCATENATION":
        return np.concatenate(values, node.options.axis)
    if node.op == "PACK":
        return np.stack(values, node.options.axis)
    if node.op == "GATHER":
        return np.take(values[0], flow.numbers(node.inputs[1]), node.options.axis)
    if node.op == "SLICE":
        bounds = zip(flow.numbers(node.inputs[1]), flow.numbers(node.inputs[2]), strict=True)
        return values[0][tuple(slice(begin, None if size < 0 else begin + size) for begin, size in bounds)]
    if node.op == "STRIDED_SLICE":
        return _strided_slice(values[0], strided_ranges(flow, node))
    if node.op in _ARITHMETIC:
        combine: Any = np.frompyfunc(functools.partial(_combine, node.op), 2, 1)
        return np.asarray(combine(*values), object)
    raise Unfamiliar


def _strided_slice(values: NDArray[Any], ranges: list[Any]) -> NDArray[Any]:
    try:
        return np.asarray(values[tuple(ranges)], object)
    except TypeError:
        raise Unfamiliar from None


def _combine(op: str, a: _Size, b: _Size) -> _Size:
    if not isinstance(a, dict) and not isinstance(b, dict):
        number: float = _ARITHMETIC[op](a, b)
        return number
    if op in ("ADD", "MUL") and isinstance(b, dict):
        a, b = b, a
    if not isinstance(a, dict) or not isinstance(b, int):
        return blurred(size for size in (a, b) if isinstance(size, dict))
    if op == "MUL":
        return scaled(a, b) if b else 0
    return scaled(a, Fraction(1, b)) if op == "FLOOR_DIV" else a
