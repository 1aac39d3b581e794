"""Measures the range of values that each tensor needs."""

from collections.abc import Collection, Iterable

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.evaluate import Probe
from tflite_ops.convert.base.pairs import label
from tflite_ops.errors import ArgumentError, ConversionError, Error
from tflite_ops.graph import Graph, Model, Node, Tensor
from tflite_ops.graph.options import OWN_POOL

# A few outliers would make every step coarse. A range ends a margin beyond all but this share of a sample's
# values, on average. The margin leaves a tensor with no long tail whole.
_OUTLIERS = 1e-3
_MARGIN = 1.5
# Rare values can be the signal, as with a small object, so a range keeps this share of its extreme.
_LEAST_KEPT = 0.5
# Converters pad a max pool with minus infinity, or with the lowest float.
_NEVER_WINS = -1e30


def calibrate(
    model: Model, samples: Iterable[Arrays], kept: Collection[Node]
) -> dict[Tensor, tuple[float, float]]:
    """For each float tensor that not only `kept` nodes use, a range with zero and nearly all its values."""
    graph = model.main
    computed = [tensor for tensor in graph.tensors() if tensor.data is None]
    probe = Probe(model, graph, graph.inputs, computed)
    padded = {node.outputs[0]: node.inputs[0] for node in graph.nodes if pads_a_max_pool(graph, node)}
    rounded = {t for node in graph.nodes if node not in kept for t in (*node.inputs, *node.outputs)}
    rounded.update(graph.inputs)
    floats = [t for t in computed if t.dtype == np.float32 and t in rounded and t not in padded]
    ends: dict[Tensor, list[Array]] = {tensor: [] for tensor in floats}
    for number, sample in enumerate(samples):
        for tensor, value in probe(dict(zip(graph.inputs, sample, strict=True))).items():
            # The quantizer allocates the graph at its declared shapes, which must fit together.
            tensor.shape = value.shape
            if tensor not in ends:
                continue
            if not np.isfinite(value).all():
                raise _not_finite(graph, tensor, number)
            ends[tensor].append(_ends(value))
    ranges = {}
    for tensor, rows in ends.items():
        lowest, low, high, highest = np.transpose(rows)
        share = 1 if tensor in graph.inputs + graph.outputs else _LEAST_KEPT
        ranges[tensor] = -_reach(-low, -lowest, share), _reach(high, highest, share)
    return ranges | {tensor: ranges[source] for tensor, source in padded.items() if source in ranges}


def pads_a_max_pool(graph: Graph, node: Node) -> bool:
    """Whether it pads with a value that only has to lose, which the lowest int8 does as well."""
    value = node.inputs[2].data if node.op == "PADV2" and node.inputs[0].dtype == np.float32 else None
    if value is None or value.item() > _NEVER_WINS or node.outputs[0] in graph.outputs:
        return False
    return all(reader.op in ("MAX_POOL_2D", OWN_POOL) for reader in graph.readers(node.outputs[0]))


def _not_finite(graph: Graph, tensor: Tensor, number: int) -> Error:
    if node := graph.producer(tensor):
        return ConversionError(
            f"{label(graph, node)} gives an infinity or a NaN on calibration input {number}, which int8 "
            "cannot hold; name it and its readers in keep_float (--keep-float)"
        )
    return ArgumentError(f"calibration input {number} has an infinity or a NaN in it")


def _reach(usual: Array, extremes: Array, kept: float) -> float:
    return float(np.clip(_MARGIN * usual.mean(), kept * extremes.max(), extremes.max()))


def _ends(value: Array) -> Array:
    """The minimum, both ends without the outliers, and the maximum."""
    cells, count = np.append(value, np.float32(0)), int(value.size * _OUTLIERS)
    low, high = (np.partition(cells, rank)[rank] for rank in (count, -1 - count))
    return np.array([cells.min(), low, high, cells.max()], np.float64)
