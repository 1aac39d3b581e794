"""Spells in other TensorFlow ops those that its converter gets wrong, cannot write, or makes slow.

Only the graph that is converted is mended. The check runs the source as it is.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.graph.windows import same_padding

# The last op of tf.repeat, which is how Keras 3 upsamples to the nearest pixel.
_REPEAT = re.compile(r"(.*/)?Repeat(_\d+)?/Reshape(_\d+)?")
_TAKES_CHANNELS = ("Conv2D", "DepthwiseConv2dNative")


def mend(results: Iterable[Any]) -> list[Any]:
    """Rewires the graph that is being traced, and returns the tensors that now hold its `results`."""
    graph = tf.compat.v1.get_default_graph()
    outputs = list(results)
    # From the end, so that a spelling may take in the ops before its own.
    for op in reversed(graph.get_operations()):
        if op.type in _TAKES_CHANNELS:
            _declare_channels(op)
        if op.type not in _SPELLINGS or op.outputs[0].dtype not in (tf.float32, tf.int32, tf.int64):
            continue
        with graph.name_scope(f"{op.name}/"):
            old, new = op.outputs[0], _SPELLINGS[op.type](op)
        if new is None:
            continue
        new.set_shape(old.shape)
        outputs = [new if y is old else y for y in outputs]
        for reader in old.consumers():
            for position in [n for n, x in enumerate(reader.inputs) if x is old]:
                reader._update_input(position, new)
    return outputs


def _declare_channels(op: Any) -> None:
    """A convolution has no builtin unless its input's channels are known, which a computed shape hides."""
    x, weights = op.inputs
    if op.get_attr("data_format") == b"NHWC" and (x.shape.rank is None or x.shape[-1] is None):
        op._update_input(0, tf.ensure_shape(x, [None, None, None, weights.shape[2]]))


def _softplus(op: Any) -> Any:
    """The converter's log(1 + exp(x)) overflows from 89 up."""
    [x] = op.inputs
    return tf.nn.relu(x) + tf.math.log(1 + tf.exp(-tf.abs(x)))


def _divide_no_nan(op: Any) -> Any:
    """The converter's selection fails on five axes with an open batch, as in tf-keras's group norm."""
    dividend, divisor = op.inputs
    is_zero = tf.cast(tf.equal(divisor, 0), tf.float32)
    return dividend / (divisor + is_zero) * (1 - is_zero)


def _times_ones(op: Any) -> Any:
    """How unpools number their images. For one image of open sizes the converter folds it to nothing."""
    for ones, other in op.inputs, op.inputs[::-1]:
        if ones.shape.is_fully_defined() or not ones.dtype.is_integer:
            continue
        if ones.op.type == "OnesLike":
            return tf.zeros_like(ones.op.inputs[0]) + other
        if ones.op.type == "Fill" and tf.get_static_value(ones.op.inputs[1]) == 1:
            return tf.zeros(ones.op.inputs[0], ones.dtype) + other
    return None


def _nudged_zero(op: Any) -> Any:
    """Keras 3 puts -0 below 0 before an argmax, with bitwise ops that have no builtin."""
    condition, nudged, x = op.inputs
    if condition.op.type != "LogicalAnd" or (test := condition.op.inputs[0].op).type != "Equal":
        return None
    numbers = [tf.get_static_value(number) for number in (nudged, test.inputs[1])]
    are_zero = all(n is not None and not n.shape and abs(n) <= np.finfo(np.float32).tiny for n in numbers)
    return x if are_zero and test.inputs[0] is x else None


def _resize_of_levels(op: Any) -> Any:
    """A bilinear resize of integers gives floats, which the builtin does not."""
    x, size = op.inputs
    if x.dtype == tf.float32:
        return None
    options = {key: op.get_attr(key) for key in ("align_corners", "half_pixel_centers")}
    return tf.raw_ops.ResizeBilinear(images=tf.cast(x, tf.float32), size=size, **options)


def _dilated_transpose(op: Any) -> Any:
    """TRANSPOSE_CONV has no dilation. With a stride of 1 it is a convolution with the kernel turned round."""
    _, weights, x = op.inputs
    dilations, padding = op.get_attr("dilations"), op.get_attr("padding")
    is_plain = op.get_attr("data_format") == b"NHWC" and padding != b"EXPLICIT"
    if max(dilations) == 1 or max(op.get_attr("strides")) > 1 or not is_plain:
        return None
    margins = []
    for size, dilation in zip(weights.shape[:2], dilations[1:3], strict=True):
        reach = (size - 1) * dilation
        margins.append(same_padding(1, 1, reach + 1, 1)[::-1] if padding == b"SAME" else (reach, reach))
    turned = tf.transpose(tf.reverse(weights, [0, 1]), [0, 1, 3, 2])
    return tf.nn.conv2d(tf.pad(x, [(0, 0), *margins, (0, 0)]), turned, 1, "VALID", dilations=dilations)


def _upsampling(op: Any) -> Any:
    """The converter tiles five axes, and at open sizes loses the number of channels."""
    x, factors = op.outputs[0], np.ones(4, int)
    while repeated := _repeated(x.op):
        x, factors = repeated[0], factors * repeated[1]
    batch, rows, columns, channels = factors.tolist()
    if x.op is op or x.dtype != tf.float32 or (batch, channels) != (1, 1):
        return None
    if None not in x.shape[1:3].as_list():
        return tf.image.resize(x, [x.shape[1] * rows, x.shape[2] * columns], "nearest")
    if rows == columns > 1:
        # A resize to a computed size would keep the delegates out of all that follows.
        return tf.nn.depth_to_space(tf.concat([x] * (rows * columns), -1), rows)
    return tf.image.resize(x, tf.shape(x)[1:3] * [rows, columns], "nearest")


def _repeated(op: Any) -> tuple[Any, Any] | None:
    """The image that a tf.repeat was given, and how often it repeats each axis."""
    if op.type != "Reshape" or not _REPEAT.fullmatch(op.name):
        return None
    tile = op.inputs[0].op
    if tile.type != "Tile" or (expand := tile.inputs[0].op).type != "ExpandDims":
        return None
    # The new axis, which alone is tiled, follows the one that is repeated.
    x, new_axis = expand.inputs[0], tf.get_static_value(expand.inputs[1])
    if x.shape.rank != 4 or new_axis is None or not (count := tile.outputs[0].shape[new_axis]):
        return None
    return x, np.where(np.arange(4) == new_axis - 1, count, 1)


_SPELLINGS: dict[str, Callable[[Any], Any]] = {
    "Softplus": _softplus,
    "DivNoNan": _divide_no_nan,
    "Conv2DBackpropInput": _dilated_transpose,
    "Mul": _times_ones,
    "ResizeBilinear": _resize_of_levels,
    "SelectV2": _nudged_zero,
    "Reshape": _upsampling,
}
