"""The rules of the ops that only rearrange values."""

import math
from collections.abc import Sequence
from fractions import Fraction

from tflite_ops.graph import Node, Tensor
from tflite_ops.sizes.flow import Flow, is_open, operands
from tflite_ops.sizes.growth import Growth, blurred, scaled

_CONSTANT_SHAPE = "has a constant output shape"


def reshape(flow: Flow, node: Node) -> list[Growth]:
    x, *given = operands(node)
    has_operand = given and len(given[0].shape) == 1
    return reshaped(flow, x, list(flow.values(given[0]) if has_operand else node.options.newShape))


def reshaped(flow: Flow, x: Tensor, shape: Sequence[int | Growth]) -> list[Growth]:
    axes = flow.axes(x)
    result = [size if isinstance(size, dict) else {} for size in shape]
    if any(isinstance(size, dict) for size in shape):
        named = blurred(result)
        free = blurred(axes)
        flow.doubt({source: None for source in free if source not in named}, _CONSTANT_SHAPE)
    else:
        taken = _taken_by_constants(x, [size for size in shape if isinstance(size, int)])
        for axis in taken:
            flow.fix(axes[axis], _CONSTANT_SHAPE)
        left = [growth for axis, growth in enumerate(axes) if axis not in taken and growth]
        free = blurred(left)
        # The -1 that stands for one whole axis, as it does for the batch.
        if len(left) == 1 and len(taken) == len(axes) - 1:
            free = left[0]
    return [free if size == -1 else growth for size, growth in zip(shape, result, strict=True)]


def _taken_by_constants(x: Tensor, shape: list[int]) -> set[int]:
    """The axes of `x` that the sizes before and after the -1 spell out. The -1 takes up the others."""
    axes = range(len(x.shape))
    if -1 not in shape:
        return set(axes)
    free = shape.index(-1)
    taken = _spelled(x, axes, math.prod(shape[:free])) | _spelled(x, axes[::-1], math.prod(shape[free + 1 :]))
    # A leading 1 spells a batch of one.
    if free > 0 and axes and not is_open(x, 0):
        taken.add(0)
    return taken


def _spelled(x: Tensor, axes: Sequence[int], count: int) -> set[int]:
    """The first of `axes`, as many as make up `count` elements."""
    taken: set[int] = set()
    product = 1
    for axis in axes:
        if product >= count:
            break
        taken.add(axis)
        product *= x.shape[axis]
    # Cutting an open axis into pieces of a set length works at any size.
    return taken if product == count else {axis for axis in taken if not is_open(x, axis)}


def transpose(flow: Flow, node: Node) -> list[Growth]:
    axes = flow.axes(node.inputs[0])
    return [axes[axis] for axis in flow.numbers(node.inputs[1])]


def squeeze(flow: Flow, node: Node) -> list[Growth]:
    x, axes = node.inputs[0], flow.axes(node.inputs[0])
    ones = [axis for axis, size in enumerate(x.sizes) if size == 1]
    gone = {axis % len(axes) for axis in node.options.squeezeDims or ones}
    for axis in gone:
        flow.fix(axes[axis], "removes the axis")
    return [growth for axis, growth in enumerate(axes) if axis not in gone]


def expand_dims(flow: Flow, node: Node) -> list[Growth]:
    axes, [axis] = flow.axes(node.inputs[0]), flow.numbers(node.inputs[1])
    axes.insert(axis % (len(axes) + 1), {})
    return axes


def move_depth(flow: Flow, node: Node) -> list[Growth]:
    block = node.options.blockSize
    factor = Fraction(block) if node.op == "DEPTH_TO_SPACE" else Fraction(1, block)
    batch, height, width, channels = flow.axes(node.inputs[0])
    flow.doubt(channels, "deals out the channels")
    return [batch, *_in_blocks(flow, [height, width], [factor, factor]), scaled(channels, factor**-2)]


def move_batch(flow: Flow, node: Node) -> list[Growth]:
    """The two ops around a dilated convolution."""
    blocks = flow.numbers(node.inputs[1])
    factors = [Fraction(block) if node.op == "BATCH_TO_SPACE_ND" else Fraction(1, block) for block in blocks]
    batch, *axes = flow.axes(node.inputs[0])
    axes[: len(blocks)] = _in_blocks(flow, axes[: len(blocks)], factors)
    return [scaled(batch, 1 / math.prod(factors, start=Fraction(1))), *axes]


def _in_blocks(flow: Flow, axes: list[Growth], factors: list[Fraction]) -> list[Growth]:
    result = [scaled(growth, factor) for growth, factor in zip(axes, factors, strict=True)]
    for growth in result:
        flow.keep_rounding(growth, "needs whole blocks")
    return result


RULES = {
    "RESHAPE": reshape,
    "TRANSPOSE": transpose,
    "SQUEEZE": squeeze,
    "EXPAND_DIMS": expand_dims,
    **dict.fromkeys(("DEPTH_TO_SPACE", "SPACE_TO_DEPTH"), move_depth),
    **dict.fromkeys(("BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"), move_batch),
}
