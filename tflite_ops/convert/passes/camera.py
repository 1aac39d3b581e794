"""Gives a finished graph the ends that a camera wants: raw levels in, and labels out. All are builtins."""

import numpy as np

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.emit import Emitter, as_tensor
from tflite_ops.convert.base.int8 import INT8, INT8_VERSION
from tflite_ops.convert.base.masks import LABELS, Mask
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Tensor, table
from tflite_ops.graph.schema import type_code
from tflite_ops.metadata import Normalization
from tflite_ops.metadata.normalization import WHITE
from tflite_ops.segmenter.inputs import InputPlan, spatial_axes

_LABEL_TYPE = np.dtype(np.int32)


def take_levels(graph: Graph, normalization: Normalization) -> None:
    """A fourth channel, which holds a mask, is only divided by 255."""
    plan = InputPlan(graph, None, None)
    inner = plan.tensor
    if inner.dtype != np.float32:
        raise ConversionError(f"input_type is uint8, and the source takes {inner.dtype}, not float32")
    mean, std = (
        np.array(values)[:: -1 if normalization.bgr else 1]
        for values in normalization.per_colour(plan.channels)
    )
    scales, offsets = np.full(plan.channels, 1 / WHITE), np.zeros(plan.channels)
    scales[: len(std)] /= std
    offsets[: len(mean)] = -mean / std

    def per_channel(values: Array) -> Array:
        if np.ptp(values) == 0:
            return np.asarray(values[0])
        return values.reshape(-1, 1, 1) if plan.channels_first else values

    levels = graph.inputs[0] = Tensor(
        inner.shape, np.dtype(np.uint8), inner.name, shape_signature=inner.shape_signature
    )
    inner.name = ""
    emit = Emitter()
    x = emit.binary("MUL", emit.cast(levels, np.float32), per_channel(scales))
    if offsets.any():
        emit.binary("ADD", x, per_channel(offsets))
    emit.nodes[-1].outputs = [inner]
    graph.nodes = [*emit.nodes, *graph.nodes]


def give_labels(graph: Graph, mask: Mask | None) -> None:
    """Makes the first output int32 [N, H, W]. The nodes that it no longer needs are left for `prune`."""
    scores, emit = graph.outputs[0], Emitter()
    if mask is None or mask.is_guessed:
        raise ConversionError(
            f"output_type is labels, and the output {scores.name!r}, of shape {scores.sizes}, is no mask "
            "of a model's one picture"
        )
    if mask.meaning.kind is None:
        raise ConversionError(
            f"output_type is labels, and nothing shows whether the output {scores.name!r} holds logits or "
            "probabilities: end the model in a sigmoid"
        )
    if mask.channels > 1:
        labels = _best_class(graph, emit, scores, mask.class_axis(len(scores.shape)))
    elif mask.meaning.kind == LABELS:
        labels = emit.cast(scores, _LABEL_TYPE)
    else:
        labels = emit.cast(_is_above(emit, scores, mask.threshold), _LABEL_TYPE)
    labels = _as_pictures(graph, emit, labels, mask)
    graph.nodes += emit.nodes
    graph.outputs[0] = labels
    name, scores.name = scores.name, ""
    labels.name = name


def _best_class(graph: Graph, emit: Emitter, scores: Tensor, axis: int) -> Tensor:
    """A softmax does not change the winner, and a transpose that moves only the classes need not be made."""
    while node := graph.producer(scores):
        order = node.inputs[1].data if node.op == "TRANSPOSE" else None
        is_softmax = node.op == "LOG_SOFTMAX" or (node.op == "SOFTMAX" and node.options.beta > 0)
        if order is not None and (np.diff(np.delete(order, axis)) > 0).all():
            axis = int(order[axis])
        elif not (is_softmax and axis == len(scores.shape) - 1):
            break
        scores = node.inputs[0]
    sizes = [size for number, size in enumerate(scores.sizes) if number != axis]
    options = table("ArgMaxOptions", outputType=type_code(_LABEL_TYPE))
    labels = emit.op("ARG_MAX", [scores, as_tensor(axis)], sizes, _LABEL_TYPE, options)
    emit.nodes[-1].version = INT8_VERSION if scores.dtype == INT8 else 1
    return labels


def _is_above(emit: Emitter, scores: Tensor, threshold: float) -> Tensor:
    if scores.dtype.kind == "f":
        return emit.op("GREATER", [scores, as_tensor(threshold, scores.dtype)], dtype=bool)
    given = scores.quantization
    stored = threshold / given.scale[0] + given.zero_point[0] if given else threshold
    return emit.op("GREATER", [emit.cast(scores, np.int32), as_tensor(int(np.floor(stored)))], dtype=bool)


def _as_pictures(graph: Graph, emit: Emitter, labels: Tensor, mask: Mask) -> Tensor:
    picture = graph.inputs[0]
    if stride := mask.layout.flattened_stride:
        sides = picture.sizes[spatial_axes(picture.shape)]
        if None in sides:
            raise ConversionError("output_type is labels, and the output is flattened while its size is open")
        return emit.reshape(labels, [picture.sizes[0], *(-(-side // stride) for side in sides if side)])
    sizes = list(labels.sizes)
    if len(sizes) == 2:
        return emit.op("EXPAND_DIMS", [labels, as_tensor(0)], [1, *sizes])
    if len(sizes) == 3 and (sizes[0] == picture.sizes[0] or sizes[2] != 1):
        return labels
    if len(sizes) == 3:
        return emit.op("TRANSPOSE", [labels, as_tensor([2, 0, 1])], [1, *sizes[:2]])
    axis = 1 if mask.layout.channels_first else 3
    del sizes[axis]
    return emit.op("SQUEEZE", [labels], sizes, options=table("SqueezeOptions", squeezeDims=[axis]))
