"""Says which ATen calls are layers that we write ourselves."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import fx

from tflite_ops.convert.base import Array
from tflite_ops.convert.base.layers.enlarging import PixelShuffle, TransposedConvolution
from tflite_ops.convert.base.layers.layer import Layer
from tflite_ops.convert.base.layers.logarithms import (
    LOG_SIGMOID,
    LogAddExp,
    LogSoftmax,
    LogSumExp,
    Mish,
    Softplus,
)
from tflite_ops.convert.base.layers.margins import Margins
from tflite_ops.convert.base.layers.pools import AdaptiveAveragePool, AveragePool, MaxPool
from tflite_ops.convert.base.layers.reductions import GroupNorm, Maximum, Mean
from tflite_ops.convert.base.layers.resize import Resize
from tflite_ops.convert.base.layout import Shape
from tflite_ops.convert.frontends.gaps import (
    Found,
    as_images,
    found_in_images,
    found_reduction,
    found_repeating_pad,
    found_spread,
    moved_axes,
    pool_options,
)
from tflite_ops.convert.frontends.torch.lowering import is_transposed_convolution
from tflite_ops.convert.frontends.torch.program import Program, arguments, in_float32, op_of, shape_of
from tflite_ops.convert.frontends.torch.recording import start_of
from tflite_ops.graph.options import MaxPoolOptions

ADAPTIVE = "it is an adaptive max pool, whose window changes with the size"
_PICTURE_RANK = 4
_HEIGHT_AND_WIDTH = (2, 3)


@dataclass(frozen=True)
class _Call:
    node: fx.Node
    program: Program
    is_open: bool
    given: dict[str, Any]
    before: Shape
    after: Shape
    """The shapes of the first input and the first output."""

    @property
    def op(self) -> str:
        return op_of(self.node)

    @property
    def rank(self) -> int:
        """The digit in a name such as "avg_pool2d"."""
        return int(next(filter(str.isdigit, self.op)))

    @property
    def image_sizes(self) -> list[Shape]:
        """The spatial sizes before and after, with a lone axis made a row."""
        return [as_images((1, 1, *shape[-self.rank :]))[2:] for shape in (self.before, self.after)]

    def constant(self, name: str) -> Array | None:
        value = self.given[name] and self.program.constant(self.given[name])
        return None if value is None else in_float32(value).numpy()

    def has_constant(self, *names: str) -> bool:
        """Whether those of these arguments that are given do not depend on the inputs."""
        return all(self.given[name] is None or self.constant(name) is not None for name in names)

    def found(self, layer: Layer) -> Found:
        return Found(layer, self.before, self.after)

    def found_in_images(self, layer: Layer) -> Found:
        """For an op whose input may lack the batch."""
        before, after = ((1, *shape)[-self.rank - 2 :] for shape in (self.before, self.after))
        return found_in_images(layer, before, after)


def find_layer(node: fx.Node, program: Program, is_open: bool) -> Found | None:
    op = op_of(node)
    finders = _FINDERS | _FINDERS_FOR_OPEN_SIZES if is_open else _FINDERS
    finder = next((finder for pattern, finder in finders.items() if re.fullmatch(pattern, op)), None)
    if not finder or not node.args[0].meta["val"].is_floating_point():
        return None
    call = _Call(node, program, is_open, arguments(node), shape_of(node.args[0]), shape_of(node))
    return finder(call) if all(call.before + call.after) else None


def window_of(given: dict[str, Any], rank: int) -> MaxPoolOptions:
    """From the arguments of any pool."""
    kernel, stride, dilation, padding = (
        np.broadcast_to(sizes, rank).tolist()
        for sizes in (
            given["kernel_size"],
            given.get("stride") or given["kernel_size"],
            given.get("dilation", 1),
            given.get("padding", 0),
        )
    )
    return pool_options(kernel, stride, dilation, padding, padding, given.get("ceil_mode", False))


def _resize(call: _Call) -> Found:
    given = call.given
    scales = given.get("scale_factors") or [value for key, value in given.items() if key.startswith("scales")]
    lifted = tuple([1.0, *scales] if call.rank == 1 else scales) if scales and all(scales) else None
    if "nearest" in call.op:
        coordinates = "tf_half_pixel_for_nn" if "exact" in call.op else "asymmetric"
        return call.found_in_images(Resize("nearest", coordinates, scales=lifted))
    mode = "cubic" if "cubic" in call.op else "linear"
    coordinates = "align_corners" if given["align_corners"] else "half_pixel"
    layer = Resize(mode, coordinates, scales=lifted)
    if call.op.endswith("_aa"):
        # As in Pillow.
        layer = replace(layer, cubic_coefficient=-0.5, antialias=True, exclude_outside=True)
    return call.found_in_images(layer)


def _average_pool(call: _Call) -> Found:
    window = window_of(call.given, call.rank)
    layer = AveragePool(window, call.given["count_include_pad"], call.given.get("divisor_override"))
    return call.found_in_images(layer)


def _max_pool(call: _Call) -> Found | None:
    window = window_of(call.given, call.rank)
    return call.found_in_images(MaxPool(window)) if window.extent == window.kernel else None


def _adaptive_average_pool(call: _Call) -> Found:
    before, after = call.image_sizes
    if math.prod(after) == 1:
        return call.found_in_images(Mean(tuple(range(1, 1 + len(after)))))
    if call.is_open or any(np.mod(before, after)):
        return call.found_in_images(AdaptiveAveragePool(after))
    kernel = tuple(np.floor_divide(before, after).tolist())
    return call.found_in_images(AveragePool(MaxPoolOptions(kernel), counts_padding=False))


def _log_softmax(call: _Call) -> Found:
    return call.found(LogSoftmax(moved_axes([call.given["dim"]], len(call.before))))


def _log_add_exp(call: _Call) -> Found:
    return Found(LogAddExp(), call.after, call.after, inputs=2)


def _log_sum_exp(call: _Call) -> Found:
    return found_reduction(LogSumExp, call.before, call.given["dim"])


def _mean(call: _Call) -> Found:
    return found_reduction(Mean, call.before, call.given.get("dim"))


def _adaptive_max_pool(call: _Call) -> Found | None:
    before, after = call.image_sizes
    if math.prod(after) == 1:
        return call.found_in_images(Maximum((1, 2)))
    if any(np.mod(before, after)):
        return None
    window = MaxPoolOptions(tuple(np.floor_divide(before, after).tolist()))
    return replace(call.found_in_images(MaxPool(window)), pin=ADAPTIVE)


def _transposed_convolution(call: _Call) -> Found | None:
    given = call.given
    if not is_transposed_convolution(call.node) or not call.has_constant("weight", "bias"):
        return None
    weights, bias = call.constant("weight"), call.constant("bias")
    if weights is None or weights.ndim != len(call.before):
        return None
    stride, dilation, padding, output_padding = (
        np.broadcast_to(given[key], weights.ndim - 2).tolist()
        for key in ("stride", "dilation", "padding", "output_padding")
    )
    # litert-torch mishandles groups, and has no dilation and no 3D.
    is_plain = given["groups"] in (1, len(weights)) and max(dilation) == 1 and len(stride) < 3
    if is_plain and not call.is_open:
        return None
    cuts = [(amount, amount) for amount in padding]
    layer = TransposedConvolution.of(weights, bias, given["groups"], stride, dilation, cuts, output_padding)
    return found_in_images(layer, call.before, call.after)


def _margins(call: _Call) -> Found | None:
    given = call.given
    if len(call.before) != _PICTURE_RANK or call.before[:2] != call.after[:2]:
        return None
    start = start_of(call.op, call.before, list(given.values())[1:])
    if given.get("mode") in ("replicate", "circular"):
        return found_repeating_pad(call.before, call.after, start, wraps=given["mode"] == "circular")
    if call.op == "slice":
        is_plain = given["dim"] % _PICTURE_RANK in _HEIGHT_AND_WIDTH and given["step"] == 1
    else:
        is_plain = given.get("mode", "constant") == "constant" and not any(given["pad"][4:])
    layer = Margins.between(call.before[2:], start, call.after[2:], given.get("value") or 0)
    return call.found(layer) if is_plain else None


def _norm(call: _Call) -> Found | None:
    given = call.given
    if len(call.before) != _PICTURE_RANK or not call.has_constant("weight", "bias"):
        return None
    groups = given.get("num_groups") or given.get("group") or call.before[1]
    layer = GroupNorm(groups, given["eps"], call.constant("weight"), call.constant("bias"))
    return call.found(layer) if given.get("use_input_stats", True) else None


def _pixel_shuffle(call: _Call) -> Found | None:
    is_picture = len(call.before) == _PICTURE_RANK
    return call.found(PixelShuffle(call.given["upscale_factor"])) if is_picture else None


_Finders = dict[str, Callable[[_Call], Found | None]]
_FINDERS: _Finders = {
    r"_?upsample_(nearest|nearest_exact|linear|bilinear|trilinear|bicubic)\dd(_aa)?": _resize,
    r"avg_pool\dd": _average_pool,
    r"_?adaptive_avg_pool\dd": _adaptive_average_pool,
    r"adaptive_max_pool[12]d": _adaptive_max_pool,
    r"max_pool[12]d(_with_indices)?": _max_pool,
    r"conv_transpose\dd|convolution": _transposed_convolution,
    r"softplus": lambda call: call.found(Softplus(call.given["beta"], call.given["threshold"])),
    r"log_sigmoid(_forward)?": lambda call: call.found(LOG_SIGMOID),
    r"mish": lambda call: call.found(Mish()),
    r"(_|special_)?log_softmax": _log_softmax,
    r"(special_)?logsumexp": _log_sum_exp,
    r"logaddexp": _log_add_exp,
}
_FINDERS_FOR_OPEN_SIZES: _Finders = {
    r"mean": _mean,
    r"pad|constant_pad_nd|slice": _margins,
    r"expand": lambda call: found_spread(call.before, call.after),
    r"(native_)?group_norm|instance_norm": _norm,
    r"pixel_shuffle": _pixel_shuffle,
}
