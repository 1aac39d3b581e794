"""What an output's numbers are. It is settled once for a model, and never by the user's pictures."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Tensor
from tflite_ops.metadata import OutputNotes
from tflite_ops.segmenter.ends import BYTE_CLASSES
from tflite_ops.segmenter.values import Values, values_of

LOGITS, PROBABILITIES, LABELS = MEANINGS = ("logits", "probabilities", "labels")
MAX_CLASSES = 1 << 16
ASK_FOR_MEANING = f"give meaning (--meaning) as {', '.join(MEANINGS[:-1])} or {MEANINGS[-1]}"

Span = tuple[int, int]
_UNIT: Span = (0, 1)
_LEVELS: Span = (0, 255)
# The ranges in which models give a matte. A graph may miss one by this share, for its rounded constants.
_SPANS = (_UNIT, (-1, 1), _LEVELS)
_SPAN_SLACK = 0.02

# A matte with no final activation overshoots 0 and 1 by less than this. To pass for one, an output must also
# come this near to both on our own pictures.
_OVERSHOOT = 0.1
_NEAR = 0.25
# Logits go below this on some background, and by at least this share of how high they go.
_SURELY_NEGATIVE = -0.4
_LEAST_BALANCE = 0.1
# The share of cells at either end that is not counted, in percent.
_STRAYS = 1
_PROBE_SIZE = (96, 128)


@dataclass(frozen=True)
class Meaning:
    # None where a threshold settles the labels, but nothing settles alpha.
    kind: str | None
    classes: int
    # The values that stand for the probabilities 0 and 1.
    span: Span = _UNIT
    # For a lone score, as a logit or a probability.
    threshold: float = 0


def find_meaning(
    graph: Graph,
    tensor: Tensor,
    channels: int,
    notes: OutputNotes,
    given: str | None,
    threshold: float | None,
    run: Callable[[NDArray[np.uint8]], NDArray[Any]],
) -> Meaning:
    """`run` gives the output's real values for a frame."""
    values = values_of(graph, tensor)
    kind = given or _proven_kind(tensor, channels, notes, values)
    if threshold is not None and (channels > 1 or kind == LABELS):
        held = "labels" if kind == LABELS else f"{channels} scores for each pixel, of which the highest wins"
        raise ArgumentError(f"threshold has no effect, since the output holds {held}")
    if channels > MAX_CLASSES:
        raise ArgumentError(f"the output has {channels} classes, and the limit is {MAX_CLASSES}")
    if kind == LABELS:
        return Meaning(LABELS, _count_labels(tensor, channels, notes, values))
    if kind is None:
        low, high = _range_on_probes(run)
        kind = _kind_by_range(low, high)
        if kind is None and threshold is None:
            raise ArgumentError(
                f"the output {tensor.name!r} could hold logits, a matte or labels: "
                f"its last layer does not say, and test pictures gave {low:.3g} to {high:.3g}; "
                f"{ASK_FOR_MEANING}, or a threshold (--threshold)"
            )
    classes = max(2, channels)
    if kind != PROBABILITIES:
        return Meaning(kind, classes, threshold=threshold or 0)
    span = _span_of(values) or (_LEVELS if _is_plain(tensor, "uint8") else _UNIT)
    if threshold is None:
        return Meaning(kind, classes, span, 0.5)
    if not span[0] <= threshold <= span[1] and _span_of(values):
        raise ArgumentError(f"threshold is {threshold}, and the output lies from {span[0]} to {span[1]}")
    return Meaning(kind, classes, span, (threshold - span[0]) / (span[1] - span[0]))


def _is_plain(tensor: Tensor, *types: str) -> bool:
    return tensor.dtype.name in types and not tensor.quantization


def _proven_kind(tensor: Tensor, channels: int, notes: OutputNotes, values: Values) -> str | None:
    if channels == 1 and values.are_labels:
        return LABELS
    if channels == 1 and tensor.dtype.kind != "f" and not tensor.quantization:
        return PROBABILITIES if _span_of(values) == _LEVELS else LABELS
    if notes.holds_logits:
        return LOGITS
    span = _span_of(values)
    if channels > 1:
        return PROBABILITIES if span in (_UNIT, _LEVELS) else LOGITS
    return PROBABILITIES if span else None


def _span_of(values: Values) -> Span | None:
    if values.low >= -_SPAN_SLACK and values.high <= 1 + _SPAN_SLACK:
        return _UNIT
    for low, high in _SPANS:
        if max(abs(values.low - low), abs(values.high - high)) <= _SPAN_SLACK * (high - low):
            return low, high
    return None


def _count_labels(tensor: Tensor, channels: int, notes: OutputNotes, values: Values) -> int:
    if channels > 1:
        raise ArgumentError(f"meaning is labels, and the output has {channels} values for each pixel")
    if _is_plain(tensor, "bool"):
        return 2
    if not values.are_labels or values.high == math.inf:
        return len(notes.labels) if notes.labels and len(notes.labels) > 1 else BYTE_CLASSES
    if values.high >= MAX_CLASSES:
        raise ArgumentError(f"the output has {int(values.high) + 1} classes, and the limit is {MAX_CLASSES}")
    return max(2, int(values.high) + 1)


def _kind_by_range(low: float, high: float) -> str | None:
    if low <= _SURELY_NEGATIVE and -low >= _LEAST_BALANCE * high:
        return LOGITS
    is_matte = -_OVERSHOOT <= low <= _NEAR and 1 - _NEAR <= high <= 1 + _OVERSHOOT
    return PROBABILITIES if is_matte else None


def _range_on_probes(run: Callable[[NDArray[np.uint8]], NDArray[Any]]) -> tuple[float, float]:
    with np.errstate(invalid="ignore"):
        ends = np.array([np.percentile(run(frame), (_STRAYS, 100 - _STRAYS)) for frame in _probes()])
    if np.isnan(ends).all():
        raise ArgumentError("the model's output holds NaN")
    return float(np.nanmin(ends)), float(np.nanmax(ends))


def _probes() -> Iterator[NDArray[np.uint8]]:
    """Black, white, a bright disc, and patches of colour. Noise would make a matte stray."""
    yield np.zeros(_PROBE_SIZE, np.uint8)
    yield np.full(_PROBE_SIZE, 255, np.uint8)
    rows, columns = (np.linspace(-1, 1, side) for side in _PROBE_SIZE)
    yield np.where(np.hypot(rows[:, None], columns) < 1 / 2, 255, 0).astype(np.uint8)
    yield np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [224, 172, 140]]], np.uint8)
