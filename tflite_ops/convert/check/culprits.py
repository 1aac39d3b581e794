"""Finds the layers whose rounding to int8 harms a model's outputs most."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import evaluate
from tflite_ops.convert.base.int8 import (
    FILTER_AXES,
    HIGHEST,
    INT8,
    INT8_VERSION,
    Ranges,
    filter_peaks,
    spanning,
)
from tflite_ops.convert.base.masks import Mask
from tflite_ops.convert.base.pairs import label
from tflite_ops.convert.check.agreement import Agreement
from tflite_ops.graph import Graph, Model, Node, Tensor

_NAMED = 3
# Each suspect costs a run of the model.
_SUSPECTS = 24


def worst_layers(
    model: Model, nodes: Sequence[Node], ranges: Ranges, inputs: Arrays, masks: Sequence[Mask | None]
) -> list[str]:
    """Runs the float `model` with one of `nodes` rounded at a time: its inputs, weights and result."""
    graph = model.main
    values = evaluate(model, graph, inputs, [*ranges, *graph.outputs])
    losses = {tensor: _loss(values[tensor], _rounded(values[tensor], *ranges[tensor])) for tensor in ranges}

    def suspicion(node: Node) -> float:
        own = [_loss(old.data, new.data) for old, new in _rounded_weights(node).items()]
        return max([*own, *(losses.get(tensor, 0) for tensor in (*node.inputs, *node.outputs))])

    def harm(node: Node) -> tuple[float, float]:
        trial = _with_rounding(graph, node, ranges)
        outputs = evaluate(model, trial, inputs, trial.outputs)
        pairs = zip(graph.outputs, masks, strict=True)
        agreements = [Agreement.of(outputs[tensor], values[tensor], mask) for tensor, mask in pairs]
        return 1 - min(a.score for a in agreements), max(a.relative_error for a in agreements)

    suspects = sorted(nodes, key=suspicion, reverse=True)[:_SUSPECTS]
    harms = {node: harm(node) for node in suspects}
    worst = sorted(suspects, key=harms.__getitem__, reverse=True)[:_NAMED]
    return [f"{label(graph, node)} ({1 - harms[node][0]:.3f})" for node in worst]


def _with_rounding(graph: Graph, node: Node, ranges: Ranges) -> Graph:
    """A copy, with the same ends, in which QUANTIZE and DEQUANTIZE stand on each side of the node."""

    def through_int8(source: Tensor, result: Tensor, ends: tuple[float, float]) -> list[Node]:
        stored = replace(source, dtype=INT8, quantization=spanning(*ends))
        return [
            Node("QUANTIZE", [source], [stored]),
            Node("DEQUANTIZE", [stored], [result], version=INT8_VERSION),
        ]

    twins = {tensor: replace(tensor) for tensor in (*node.inputs, *node.outputs) if tensor in ranges}
    swaps = twins | _rounded_weights(node)
    inputs, outputs = ([swaps.get(tensor, tensor) for tensor in side] for side in (node.inputs, node.outputs))
    before = [step for t in twins if t in node.inputs for step in through_int8(t, twins[t], ranges[t])]
    after = [step for t in twins if t in node.outputs for step in through_int8(twins[t], t, ranges[t])]
    trial = Graph(graph.inputs, graph.outputs, list(graph.nodes))
    trial.replace(node, [*before, replace(node, inputs=inputs, outputs=outputs), *after])
    return trial


def _rounded_weights(node: Node) -> dict[Tensor, Tensor]:
    weights = node.inputs[1] if node.op in FILTER_AXES else None
    if weights is None or weights.data is None:
        return {}
    peaks = filter_peaks(node.op, weights.data)
    step = np.where(peaks > 0, peaks / HIGHEST, 1)
    return {weights: replace(weights, data=(np.rint(weights.data / step) * step).astype(np.float32))}


def _rounded(values: Array, low: float, high: float) -> Array:
    step = spanning(low, high).scale[0]
    return np.asarray(np.rint(np.clip(values, low, high) / step) * step)


def _loss(exact: Array | None, rounded: Array | None) -> float:
    """The mean error of each value against its own size, so that one large channel cannot hide the others."""
    before, after = np.asarray(exact), np.asarray(rounded)
    counted = np.isfinite(before) & (before != 0)
    return float(np.abs(after[counted] / before[counted] - 1).sum() / max(1, np.count_nonzero(counted)))
