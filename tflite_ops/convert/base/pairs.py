"""What the passes and targets need to know about our own pool and unpool nodes."""

from collections.abc import Sequence
from typing import TypeVar

from tflite_ops.convert.base.emit import Size, at_least
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions, WindowOptions
from tflite_ops.graph.windows import same_padding

_Item = TypeVar("_Item")


def pools(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.op == OWN_POOL]


def unpools(graph: Graph) -> list[Node]:
    return [node for node in graph.nodes if node.op == OWN_UNPOOL]


def pool_options(node: Node) -> MaxPoolOptions:
    return MaxPoolOptions.decode(node.custom_options or b"")


def unpool_options(node: Node) -> MaxUnpoolOptions:
    return MaxUnpoolOptions.decode(node.custom_options or b"")


def window_options(node: Node) -> WindowOptions:
    return pool_options(node) if node.op == OWN_POOL else unpool_options(node)


def reads_only_as_indices(node: Node, indices: Tensor) -> bool:
    return node.op == OWN_UNPOOL and node.inputs[1] is indices and node.inputs.count(indices) == 1


def fixed_size(tensor: Tensor, options: WindowOptions) -> tuple[int, ...] | None:
    """The spatial sizes, unless one of them is open."""
    if None in tensor.sizes[options.spatial_axes] or len(tensor.shape) != len(options.kernel) + 2:
        return None
    return tensor.shape[options.spatial_axes]


def overlaps(options: WindowOptions) -> bool:
    return any(extent > stride for extent, stride in zip(options.extent, options.stride, strict=True))


def on_all_axes(options: WindowOptions, spatial: Sequence[_Item], other: _Item) -> list[_Item]:
    """One item for each axis of a tensor, with `other` for the batch and the channels."""
    return [other, *spatial, other] if options.layout == "channels_last" else [other, other, *spatial]


def front_padding(options: WindowOptions, full: Sequence[Size], pooled: Sequence[Size]) -> list[Size]:
    """How far the first window starts before the image, given the spatial sizes on both sides of the op."""
    if options.padding != "same":
        return list(options.pad_before)
    axes = zip(full, pooled, options.extent, options.stride, strict=True)
    return [same_padding(*axis, maximum=at_least)[0] for axis in axes]


def label(graph: Graph, node: Node) -> str:
    """Names a node for an error message. Converters name its output after the layer."""
    name = node.outputs[0].name if node.outputs else ""
    return f"{node.op} {name!r}" if name else f"{node.op} (node {graph.nodes.index(node)})"


def refusal(graph: Graph, node: Node, target: str, reason: str) -> ConversionError:
    return ConversionError(f"{label(graph, node)} cannot be written for the {target} target: {reason}")
