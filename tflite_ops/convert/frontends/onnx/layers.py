"""Says which ONNX nodes are layers that we write ourselves."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.layers.activations import Elu, Gelu
from tflite_ops.convert.base.layers.enlarging import PixelShuffle, TransposedConvolution
from tflite_ops.convert.base.layers.layer import Layer
from tflite_ops.convert.base.layers.logarithms import LogSoftmax, LogSumExp, Mish, Softplus
from tflite_ops.convert.base.layers.margins import Margins
from tflite_ops.convert.base.layers.pools import AveragePool, MaxPool
from tflite_ops.convert.base.layers.reductions import GroupNorm, Maximum, Mean
from tflite_ops.convert.base.layers.resize import COORDINATE_MODES, Resize
from tflite_ops.convert.base.layout import Shape
from tflite_ops.convert.frontends.gaps import (
    Found,
    found_in_images,
    found_reduction,
    found_repeating_pad,
    found_spread,
    moved_axes,
    pool_options,
)
from tflite_ops.convert.frontends.onnx.source import Facts, attributes, layer_of
from tflite_ops.errors import ConversionError
from tflite_ops.graph.options import MaxPoolOptions
from tflite_ops.graph.windows import same_padding, window_count

CHANGING_PADDING = "its padding changes with the size"
_PICTURE_RANK = 4
_MOST_SPATIAL_AXES = 3
# Networks pool adaptively into no more windows than this along an axis.
_MOST_BINS = 8
# The versions of ONNX that brought coordinate modes, and that made a softmax keep to one axis.
_OPSET_WITH_COORDINATES = 11
_OPSET_WITH_ONE_AXIS = 13


@dataclass(frozen=True)
class _Call:
    node: onnx.NodeProto
    facts: Facts
    is_open: bool
    given: dict[str, Any]
    before: Shape
    after: Shape
    """The shapes of the first input and the first output."""

    def constant(self, position: int) -> Array | None:
        return _operand(self.node, position, self.facts.constants)

    def found(self, layer: Layer) -> Found:
        return Found(layer, self.before, self.after)

    def found_in_images(self, layer: Layer) -> Found:
        return found_in_images(layer, self.before, self.after)


def find_layer(node: onnx.NodeProto, facts: Facts, is_open: bool) -> Found | None:
    finder = _FINDERS.get(node.op_type) or (_FINDERS_FOR_OPEN_SIZES.get(node.op_type) if is_open else None)
    if (
        not finder
        or node.domain not in ("", "ai.onnx")
        or not {node.input[0], node.output[0]} <= facts.shapes.keys()
    ):
        return None
    if facts.dtypes[node.input[0]].kind != "f" or set(filter(None, node.input[1:])) - facts.constants.keys():
        return None
    given = {key: v.decode() if isinstance(v, bytes) else v for key, v in attributes(node).items()}
    call = _Call(node, facts, is_open, given, facts.shapes[node.input[0]], facts.shapes[node.output[0]])
    return finder(call) if all(call.before + call.after) else None


def _operand(node: onnx.NodeProto, position: int, values: Mapping[str, Array]) -> Array | None:
    value = values.get(node.input[position]) if position < len(node.input) else None
    return value if value is not None and value.size else None


def window_of(node: onnx.NodeProto, sizes: Shape) -> MaxPoolOptions:
    """From the attributes of any pool, with its padding at these sizes spelled out."""
    given, rank = attributes(node), len(sizes)
    if rank > _MOST_SPATIAL_AXES:
        raise ConversionError(
            f"the layer {layer_of(node)!r} pools {rank} axes; at most {_MOST_SPATIAL_AXES} can be converted"
        )
    stride, dilation = (given.get(key, [1] * rank) for key in ("strides", "dilations"))
    pads = pads_of(given, sizes)
    return pool_options(
        given["kernel_shape"], stride, dilation, pads[:rank], pads[rank:], bool(given.get("ceil_mode"))
    )


def pads_of(given: dict[str, Any], sizes: Shape) -> list[int]:
    """The `pads` that a pool's or a convolution's attributes amount to at these sizes."""
    rank, auto_pad = len(sizes), given.get("auto_pad", b"")
    if not auto_pad.startswith(b"SAME"):
        return list(given.get("pads", [0] * 2 * rank))
    stride, dilation = (given.get(key, [1] * rank) for key in ("strides", "dilations"))
    margins = [
        same_padding(size, window_count(size, 1, step, "same"), (cells - 1) * gap + 1, step)
        for size, cells, step, gap in zip(sizes, given["kernel_shape"], stride, dilation, strict=True)
    ]
    smaller, larger = zip(*margins, strict=True)
    return [*smaller, *larger] if auto_pad == b"SAME_UPPER" else [*larger, *smaller]


def window_for_any_size(node: onnx.NodeProto, sizes: Shape) -> MaxPoolOptions | None:
    """None if no options pad as the node does at every size."""
    window = window_of(node, sizes)
    if not _same_mode(node) or set(window.stride) == {1}:
        return window
    same = replace(window, padding="same", pad_before=(), pad_after=(), ceil_mode=False)
    return same if _same_mode(node) == "SAME_UPPER" else None


def _same_mode(node: onnx.NodeProto) -> str:
    auto_pad: str = attributes(node).get("auto_pad", b"").decode()
    return auto_pad if auto_pad.startswith("SAME") else ""


def _pool(call: _Call) -> Found | None:
    spelled_out = window_of(call.node, call.before[2:])
    any_size = window_for_any_size(call.node, call.before[2:])
    has_builtin = len(spelled_out.kernel) == 2 and spelled_out.extent == spelled_out.kernel
    counts_padding = bool(call.given.get("count_include_pad"))
    if counts_padding or not has_builtin:
        any_size = any_size if any_size == spelled_out else None
    window = any_size or spelled_out
    is_average = call.node.op_type == "AveragePool"
    if not is_average and not has_builtin:
        return None
    layer: Layer = AveragePool(window, counts_padding) if is_average else MaxPool(window)
    tiles = window.kernel == window.stride or set(call.after[2:]) == {1}
    pin = "" if any_size else CHANGING_PADDING
    if call.facts.has_fixed_sizes and tiles and max(call.after[2:]) <= (_MOST_BINS if is_average else 1):
        pin = "it may have been an adaptive pool; export the model with open sizes"
    return replace(call.found_in_images(layer), pin=pin)


def _resize(call: _Call) -> Found | None:
    given, rank = call.given, len(call.before)
    is_old = call.facts.opset < _OPSET_WITH_COORDINATES
    coordinates = given.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    if rank < 3 or call.before[:2] != call.after[:2] or coordinates not in COORDINATE_MODES:
        return None
    if given.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return None
    listed = given.get("scales", call.constant(1 if is_old else 2))
    scales = None
    if listed is not None:
        of_all_axes = np.ones(rank)
        of_all_axes[given.get("axes", list(range(rank)))] = listed
        scales = tuple(([1.0] if rank == 3 else []) + of_all_axes[2:].tolist())
    rounding = given.get("nearest_mode", "round_prefer_floor")
    if is_old:
        if min(scales or [1]) < 1 < max(scales or [1]):
            return None
        rounding = "ceil" if min(scales or [1]) < 1 else "floor"
    mode = given.get("mode", "nearest").removeprefix("bi")
    layer = Resize(
        mode,
        coordinates,
        rounding,
        scales,
        divides=True,
        cubic_coefficient=given.get("cubic_coeff_a", Resize.cubic_coefficient),
        antialias=bool(given.get("antialias")),
        exclude_outside=bool(given.get("exclude_outside")),
    )
    return call.found_in_images(layer)


def _log_softmax(call: _Call) -> Found:
    rank = len(call.before)
    if call.facts.opset < _OPSET_WITH_ONE_AXIS:
        return call.found(LogSoftmax(moved_axes(range(call.given.get("axis", 1) % rank, rank), rank)))
    return call.found(LogSoftmax(moved_axes([call.given.get("axis", -1)], rank)))


def _reduction(make: Callable[[Shape], Layer]) -> Callable[[_Call], Found | None]:
    def find(call: _Call) -> Found | None:
        axes = call.given.get("axes", call.constant(1))
        if call.node.op_type.startswith("Global"):
            axes = range(2, len(call.before))
        if axes is None:
            return (
                None if call.given.get("noop_with_empty_axes") else found_reduction(make, call.before, None)
            )
        return found_reduction(make, call.before, [int(axis) for axis in axes])

    return find


def _transposed_convolution(call: _Call) -> Found | None:
    given, weights = call.given, call.constant(1)
    rank, groups = len(call.before) - 2, given.get("group", 1)
    if weights is None or rank > _MOST_SPATIAL_AXES:
        return None
    stride, dilation = (given.get(key, [1] * rank) for key in ("strides", "dilations"))
    output_padding = given.get("output_padding", [0] * rank)
    # onnx2tf mishandles the other options. With a group for each channel, though, our weights would be large.
    is_plain = (
        max(dilation) == 1 and not any(output_padding) and "pads" in given and "output_shape" not in given
    )
    if is_plain and rank == 2 and groups == len(weights) > 1 and not call.is_open:
        return None
    extent = np.multiply(np.subtract(weights.shape[2:], 1), dilation) + 1
    whole = np.multiply(np.subtract(call.before[2:], 1), stride) + extent
    total = whole + output_padding - call.after[2:]
    fronts = np.array(given.get("pads", [0] * rank)[:rank])
    if _same_mode(call.node) or "output_shape" in given:
        fronts = np.maximum(0, total // 2 if _same_mode(call.node) == "SAME_UPPER" else total - total // 2)
    cuts = list(zip(fronts.tolist(), (total - fronts).tolist(), strict=True))
    layer = TransposedConvolution.of(
        weights, call.constant(2), groups, stride, dilation, cuts, output_padding
    )
    return call.found_in_images(layer)


def start_of(node: onnx.NodeProto, shape: Shape, values: Mapping[str, Array]) -> Shape:
    """The row and column at which a Pad or a Slice of a picture starts, given the node's other inputs."""
    given, start = attributes(node), [0] * len(shape)
    if node.op_type in ("Pad", "Slice"):
        listed: Any = given.get("pads", given.get("starts", _operand(node, 1, values)))
        axes = given.get("axes", _operand(node, 3, values))
        for axis, first in zip(range(len(shape)) if axes is None else axes, listed, strict=False):
            start[axis] = -int(first) if node.op_type == "Pad" else slice(first, None).indices(shape[axis])[0]
    return tuple(start[2:])


def _margins(call: _Call) -> Found | None:
    if len(call.before) != _PICTURE_RANK or call.before[:2] != call.after[:2]:
        return None
    value = call.given.get("value", 0)
    if call.node.op_type == "Slice":
        steps = call.constant(4)
        is_plain = steps is None or bool((steps == 1).all())
    else:
        is_plain = call.given.get("mode", "constant") == "constant"
        value = value if (given := call.constant(2)) is None else given.item()
    start = start_of(call.node, call.before, call.facts.constants)
    return call.found(Margins.between(call.before[2:], start, call.after[2:], value)) if is_plain else None


def _pad(call: _Call) -> Found | None:
    mode = call.given.get("mode")
    if mode in ("edge", "wrap"):
        start = start_of(call.node, call.before, call.facts.constants)
        return found_repeating_pad(call.before, call.after, start, wraps=mode == "wrap")
    return _margins(call) if call.is_open else None


def _instance_norm(call: _Call) -> Found | None:
    if len(call.before) != _PICTURE_RANK:
        return None
    epsilon = call.given.get("epsilon", 1e-5)
    return call.found(GroupNorm(call.before[1], epsilon, call.constant(1), call.constant(2)))


def _pixel_shuffle(call: _Call) -> Found | None:
    return call.found(PixelShuffle(call.given["blocksize"])) if call.given.get("mode") == "CRD" else None


_Finders = dict[str, Callable[[_Call], Found | None]]
_FINDERS: _Finders = {
    "Resize": _resize,
    "Upsample": _resize,
    "AveragePool": _pool,
    "MaxPool": _pool,
    "ConvTranspose": _transposed_convolution,
    "Pad": _pad,
    "Elu": lambda call: call.found(Elu(call.given.get("alpha", 1.0))),
    "Gelu": lambda call: call.found(Gelu(call.given.get("approximate") == "tanh")),
    "Softplus": lambda call: call.found(Softplus()),
    "Mish": lambda call: call.found(Mish()),
    "LogSoftmax": _log_softmax,
    "ReduceLogSumExp": _reduction(LogSumExp),
}
_FINDERS_FOR_OPEN_SIZES: _Finders = {
    "ReduceMean": _reduction(Mean),
    "GlobalAveragePool": _reduction(Mean),
    "GlobalMaxPool": _reduction(Maximum),
    "Slice": _margins,
    "Expand": lambda call: found_spread(call.before, call.after),
    "InstanceNormalization": _instance_norm,
    "DepthToSpace": _pixel_shuffle,
}
