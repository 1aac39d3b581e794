"""Walks a graph with the rules, and words a refusal."""

from collections.abc import Callable, Mapping, Sequence

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.sizes import arithmetic, layouts, slices, windows
from tflite_ops.sizes.computed import follow_values, growths_among
from tflite_ops.sizes.flow import Flow, Limit, Unfamiliar
from tflite_ops.sizes.growth import Growth, Source, blurred

# A rule reports the limits that a node sets, and returns the growth of its outputs' axes.
_RULES: dict[str, Callable[[Flow, Node], list[Growth]]] = {
    **arithmetic.RULES,
    **layouts.RULES,
    **slices.RULES,
    **windows.RULES,
}
# What a rule raises on a node with the wrong operands or options. The runtime has the last word on those.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, StopIteration, TypeError, ValueError)
_MOST_CHANNELS = 4


def size_limits(graph: Graph) -> dict[Source, Limit]:
    """By an input's position and axis. An axis that is not listed may take any size."""
    flow = Flow(graph)
    for number, node in enumerate(graph.nodes):
        flow.label = f"node {number} ({node.op if node.op.isidentifier() else ascii(node.op)})"
        try:
            _follow(flow, node)
        except (Unfamiliar, *_MALFORMED):
            _follow_blindly(flow, node)
    return flow.limits


def _follow(flow: Flow, node: Node) -> None:
    follow_values(flow, node)
    if node.outputs[0] in flow.computed:
        return
    axes = _RULES[node.op](flow, node)
    flow.growths.update(dict.fromkeys(node.outputs, axes))
    if any(len(tensor.shape) != len(axes) for tensor in node.outputs):
        raise Unfamiliar


def _follow_blindly(flow: Flow, node: Node) -> None:
    read = blurred(growth for tensor in node.inputs for growth in flow.axes(tensor))
    flow.doubt(read, "is not known to follow a resize")
    # An output with no signature may well be open.
    unknown = blurred([read, *growths_among(flow, node)])
    for tensor in node.outputs:
        fixed = [axis for axis, size in enumerate(tensor.shape_signature or ()) if size >= 0]
        flow.growths[tensor] = [{} if axis in fixed else unknown for axis in range(len(tensor.shape))]


def check_resize(graph: Graph, limits: Mapping[Source, Limit], position: int, shape: Sequence[int]) -> None:
    """Raises ArgumentError if an input cannot take this shape."""
    tensor = graph.inputs[position]
    own = {source.axis: limit for source, limit in limits.items() if source.position == position}
    start = f"cannot resize the input {tensor.name!r} from {tensor.shape} to {tuple(shape)}"
    if own and len(shape) != len(tensor.shape):
        raise ArgumentError(f"{start}: it must keep its {len(tensor.shape)} axes")
    for axis, (step, reason) in sorted(own.items()):
        change = shape[axis] - tensor.shape[axis]
        if change if step is None else change % step:
            raise ArgumentError(f"{start}: {_describe(tensor, own, axis)}, because {reason}")


def _describe(tensor: Tensor, limits: Mapping[int, Limit], axis: int) -> str:
    spatial = _spatial_axes(tensor.shape)
    step = limits[axis].step
    if axis not in spatial:
        what = "batch size" if axis == 0 and spatial else f"axis {axis}"
        leeway = f", give or take multiples of {step}" if step else ""
        return f"the model's {what} is fixed at {tensor.shape[axis]}{leeway}"
    fixed = f"the model's size is fixed at {'x'.join(str(tensor.shape[n]) for n in spatial)}"
    steps = [limits[n].step if n in limits else 1 for n in spatial]
    if len(set(steps)) > 1:
        fixed += f" on axis {axis}"
    return f"{fixed}, give or take multiples of {step}" if step else fixed


def _spatial_axes(shape: Sequence[int]) -> range:
    axes = range(len(shape))
    if len(shape) < 3:
        return axes[:0]
    return axes[2:] if shape[1] <= _MOST_CHANNELS < shape[-1] else axes[1:-1]
