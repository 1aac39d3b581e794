"""The rules of the ops that take a part of an axis."""

from fractions import Fraction
from typing import Any

from tflite_ops.graph import Node
from tflite_ops.sizes.flow import Flow, Unfamiliar, is_open
from tflite_ops.sizes.growth import Growth, blurred, scaled

_CUT = "cuts at constant places"
# Exporters spell "to the end" as a huge number.
_BEYOND_ANY_SIZE = 2**30


def slice_(flow: Flow, node: Node) -> list[Growth]:
    x, begins, sizes = node.inputs
    axes = flow.axes(x)
    for axis, (begin, size) in enumerate(zip(flow.values(begins), flow.values(sizes), strict=True)):
        if isinstance(size, dict):
            axes[axis] = size
        elif size >= 0:
            set_size(flow, node, axis, _CUT)
            axes[axis] = {}
        elif isinstance(begin, dict):
            axes[axis] = blurred([axes[axis], begin])
    return axes


def set_size(flow: Flow, node: Node, axis: int, reason: str) -> None:
    """The node gives an axis of its first input a constant size."""
    if is_open(node.outputs[0], axis):
        # The signature is wrong about the output, so its word on the input counts for nothing.
        flow.fix(flow.axes(node.inputs[0])[axis], reason)
    else:
        flow.fix_unless_open(node.inputs[0], axis, reason)


def strided_ranges(flow: Flow, node: Node) -> list[Any]:
    """A STRIDED_SLICE as the entries of a NumPy index, whose bounds may be Growths."""
    options = node.options
    if options.offset:
        raise Unfamiliar
    bounds = zip(*map(flow.values, node.inputs[1:3]), flow.numbers(node.inputs[3]), strict=True)
    ranges: list[Any] = []
    for position, (begin, end, stride) in enumerate(bounds):
        bit = 1 << position
        if options.ellipsisMask & bit:
            ranges.append(Ellipsis)
        elif options.newAxisMask & bit:
            ranges.append(None)
        elif options.shrinkAxisMask & bit:
            ranges.append(begin)
        else:
            start = None if options.beginMask & bit else begin
            stop = None if options.endMask & bit else end
            ranges.append(slice(start, stop, stride))
    return ranges


def strided_slice(flow: Flow, node: Node) -> list[Growth]:
    x, ranges = node.inputs[0], strided_ranges(flow, node)
    unnamed = len(x.shape) - sum(part is not None and part is not Ellipsis for part in ranges)
    rest = ranges.index(Ellipsis) if Ellipsis in ranges else len(ranges)
    ranges[rest : rest + 1] = [slice(None, None, 1)] * unnamed
    axes: list[Growth] = []
    numbered = enumerate(flow.axes(x))
    for part in ranges:
        if part is None:
            axes.append({})
            continue
        axis, growth = next(numbered)
        if not _follows_the_size(part):
            flow.fix_unless_open(x, axis, _CUT)
        if isinstance(part, slice):
            axes.append(_sliced(growth, part))
    return axes


def _follows_the_size(part: Any) -> bool:
    if not isinstance(part, slice):
        return isinstance(part, dict) or part < 0
    if part.step < 0:
        return part.start is None and part.stop is None
    return isinstance(part.stop, dict) or _is_from_the_end(part.stop)


def _is_from_the_end(stop: int | None) -> bool:
    return stop is None or stop < 0 or stop >= _BEYOND_ANY_SIZE


def _sliced(growth: Growth, part: slice) -> Growth:
    starts_in_front = part.start is None or (isinstance(part.start, int) and part.start >= 0)
    if starts_in_front and part.step > 0 and _follows_the_size(part):
        return scaled(part.stop if isinstance(part.stop, dict) else growth, Fraction(1, part.step))
    return blurred(size for size in (growth, part.start, part.stop) if isinstance(size, dict))


def split(flow: Flow, node: Node) -> list[Growth]:
    [axis], axes = flow.numbers(node.inputs[0]), flow.axes(node.inputs[1])
    flow.doubt(axes[axis], _CUT)
    axes[axis] = scaled(axes[axis], Fraction(1, len(node.outputs)))
    return axes


def split_at_sizes(flow: Flow, node: Node) -> list[Growth]:
    [axis], axes = flow.numbers(node.inputs[2]), flow.axes(node.inputs[0])
    flow.fix_unless_open(node.inputs[0], axis, _CUT)
    axes[axis] = blurred([axes[axis]])
    return axes


def unpack(flow: Flow, node: Node) -> list[Growth]:
    axes = flow.axes(node.inputs[0])
    flow.fix(axes.pop(node.options.axis), "has an output for each entry")
    return axes


def gather(flow: Flow, node: Node) -> list[Growth]:
    x, indices = node.inputs
    axes, axis = flow.axes(x), node.options.axis % len(x.shape)
    if node.options.batchDims:
        raise Unfamiliar
    flow.fix_unless_open(x, axis, "picks cells by their numbers")
    return axes[:axis] + flow.axes(indices) + axes[axis + 1 :]


RULES = {
    "SLICE": slice_,
    "STRIDED_SLICE": strided_slice,
    "SPLIT": split,
    "SPLIT_V": split_at_sizes,
    "UNPACK": unpack,
    "GATHER": gather,
}
