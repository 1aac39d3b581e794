"""Compares a converted model with what its source computed.

Two correct programs round differently, so a near-tie in a pool can go either way, and the moved value then
spoils a whole region. Rather than allow a share of wrong cells, the check runs the model again with the
source's own tensors fed to its pools. Every index is then decided by the same numbers, and every stretch
between pools must agree in every cell.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import Probe, evaluate
from tflite_ops.convert.frontends import Trace
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Tensor

log = logging.getLogger("tflite_ops.convert")

# The largest error allowed in any cell, as a share of the largest magnitude in its tensor.
FLOAT32_TOLERANCE = 1e-3
FLOAT16_TOLERANCE = 5e-2
# An output of labels jumps at a near-tie between classes, so this share of its cells may differ.
_LABEL_ALLOWANCE = 1e-3
_DECISIONS = {"ARG_MAX", "ARG_MIN", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL", "ROUND"}
_REARRANGEMENTS = {"CAST", "RESHAPE", "EXPAND_DIMS", "SQUEEZE", "TRANSPOSE"}


@dataclass(frozen=True)
class Example:
    """Inputs as the converted graph takes them, and what the source made of them."""

    inputs: Arrays
    source: Trace


def check(
    model: Model, graph: Graph, pooled: Sequence[Tensor], example: Example, outputs: Arrays, tolerance: float
) -> None:
    """Raises ConversionError unless `outputs`, which the graph gave, agree with the source's.

    `pooled` are the tensors of the graph that enter its pools.
    """
    if len(outputs) != len(example.source.outputs):
        raise ConversionError(
            f"the result has {len(outputs)} outputs and its source {len(example.source.outputs)}"
        )
    if any(wanted.size and np.isnan(wanted).all() for wanted in example.source.outputs):
        raise ConversionError("the source gives only NaN on the example inputs, so nothing can be checked")
    if not _output_fault(graph, outputs, example.source.outputs, tolerance):
        return
    landmarks = _locate(evaluate(model, graph, example.inputs, pooled), example.source.landmarks)
    fed = {tensor: value for tensor, (_, value) in landmarks.items()} | dict(
        zip(graph.inputs, example.inputs, strict=True)
    )
    values = Probe(model, graph, list(fed), [*landmarks, *graph.outputs])(fed)
    start = "the model's input"
    for tensor, (name, expected) in landmarks.items():
        if fault := _fault(values[tensor], expected, tolerance):
            raise _disagreement(start, f"the input of {name}", fault)
        start = f"the input of {name}"
    if found := _output_fault(
        graph, [values[tensor] for tensor in graph.outputs], example.source.outputs, tolerance
    ):
        raise _disagreement(start, *found)
    log.info("Rounding moved some indices at near-ties; with those as in the source, all cells agree")


def _disagreement(start: str, end: str, fault: str) -> ConversionError:
    return ConversionError(
        f"the result disagrees with its source, starting between {start} and {end}, where {fault}"
    )


def _locate(
    computed: dict[Tensor, Array], landmarks: Sequence[tuple[str, Array]]
) -> dict[Tensor, tuple[str, Array]]:
    """For each of the source's landmarks in turn, the tensor of its shape that is nearest in value."""
    located: dict[Tensor, tuple[str, Array]] = {}
    for name, value in landmarks:
        alike = [t for t, got in computed.items() if got.squeeze().shape == value.squeeze().shape]
        distances = [np.nan_to_num(_errors(computed[t].ravel(), value.ravel())).mean() for t in alike]
        if alike:
            tensor = alike[int(np.argmin(distances))]
            located.setdefault(tensor, (name, value.reshape(computed[tensor].shape)))
    return located


def _output_fault(
    graph: Graph, outputs: Sequence[Array], expected: Arrays, tolerance: float
) -> tuple[str, str] | None:
    for number, (tensor, got, wanted) in enumerate(zip(graph.outputs, outputs, expected, strict=True)):
        allowance = max(_LABEL_ALLOWANCE, tolerance) if _is_decision(graph, tensor) else 0
        if fault := _fault(got, np.asarray(wanted), tolerance, allowance):
            return f"output {number}", fault
    return None


def _is_decision(graph: Graph, tensor: Tensor) -> bool:
    while (node := graph.producer(tensor)) and node.op in _REARRANGEMENTS:
        tensor = node.inputs[0]
    return node is not None and node.op in _DECISIONS


def _fault(got: Array, expected: Array, tolerance: float, allowance: float = 0) -> str | None:
    if got.shape != expected.shape:
        return f"the shape is {got.shape} instead of {expected.shape}"
    errors, peak = _errors(got, expected), _peak(expected)
    wrong = np.count_nonzero(errors > (tolerance * peak if expected.dtype.kind == "f" else 0))
    if wrong <= allowance * errors.size:
        return None
    worst = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return (
        f"{wrong} of {errors.size} cells are off, by up to {errors.max():.3g} in values of up to {peak:.3g} "
        f"({got[worst]:.6g} instead of {expected[worst]:.6g} at {worst})"
    )


def _errors(got: Array, expected: Array) -> Array:
    """A NaN or an infinity matches only itself."""
    with np.errstate(invalid="ignore"):
        errors = np.abs(np.subtract(got, expected, dtype=np.float64))
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))


def _peak(values: Array) -> float:
    return float(np.abs(values[np.isfinite(values)].astype(np.float64)).max(initial=0))


def describe_agreement(outputs: Arrays, expected: Arrays) -> str:
    """How close a quantized model comes, for each output."""
    parts = []
    for number, (got, wanted) in enumerate(zip(outputs, expected, strict=True)):
        if wanted.dtype.kind != "f":
            parts.append(f"output {number}: {np.mean(got == wanted):.2%} of cells are equal")
            continue
        error = _errors(got, wanted).mean()
        text = f"output {number}: mean error {error:.3g} in values of up to {_peak(wanted):.3g}"
        # The classes are on the shorter of the two axes where they can be.
        if wanted.ndim > 2 and wanted.shape[axis := 1 if wanted.shape[1] < wanted.shape[-1] else -1] > 1:
            text += f", {np.mean(got.argmax(axis) == wanted.argmax(axis)):.2%} of labels agree"
        parts.append(text)
    return "; ".join(parts)
