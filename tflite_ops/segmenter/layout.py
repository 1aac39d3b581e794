"""Where an output keeps its pixels and its classes, from its shape and the graph."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.segmenter.inputs import InputPlan, Size

LAYOUTS = ("channels_last", "channels_first")

# A segmenter's output is as large as its input, or a whole multiple or fraction of that. Detectors and pose
# models give grids too, but coarser ones, or several.
_LARGEST_ENLARGEMENT = 8
_COARSEST = 16
_COARSEST_AMONG_SEVERAL = 4
_COARSEST_FLATTENED = 2
# Rounding, and convolutions with no padding, cost an output one cell or this share of its side.
_SLACK = 1 / 32

_RESIZES = {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
_CHANNELS_LAST_OPS = {
    *_RESIZES,
    *("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "Convolution2DTransposeBias"),
    *("AVERAGE_POOL_2D", "MAX_POOL_2D", "DEPTH_TO_SPACE", "MaxUnpooling2D"),
}
_MIXES_AXES = {"RESHAPE", "BATCH_MATMUL", "FULLY_CONNECTED", "GATHER_ND", "SCATTER_ND"}


class Grid(NamedTuple):
    height: int
    width: int
    channels: int


@dataclass(frozen=True)
class Layout:
    channels_first: bool
    # For flattened pixels: how many of the input's cells go to one, along each axis.
    flattened_stride: int | None = None

    def grid(self, shape: Sequence[int], size: Size) -> Grid | None:
        """Reads the shape of one picture's output, for an input of `size`."""
        pixel_axes = 1 if self.flattened_stride else 2
        if len(shape) == pixel_axes:
            shape = (1, *shape) if self.channels_first else (*shape, 1)
        if len(shape) != pixel_axes + 1 or 0 in shape:
            return None
        pixels, channels = (shape[1:], shape[0]) if self.channels_first else (shape[:-1], shape[-1])
        if not self.flattened_stride:
            return Grid(pixels[0], pixels[1], channels)
        height, width = (-(-side // self.flattened_stride) for side in size)
        return Grid(height, width, channels) if height * width == pixels[0] else None


def one_picture(shape: Sequence[int], batch: int) -> Sequence[int]:
    """An output's shape with no batch axis, which some models drop themselves."""
    return shape[1:] if shape and shape[0] == batch else shape


def find_layout(
    graph: Graph, tensor: Tensor, shape: Sequence[int], plan: InputPlan, size: Size, given: str | None
) -> Layout:
    """`shape` is the output's for an input of `size`. Raises ArgumentError unless one layout stands out."""
    own = one_picture(shape, plan.tensor.shape[0])
    grids = {
        layout: grid
        for stride in (None, *range(1, (_COARSEST if given else _COARSEST_FLATTENED) + 1))
        for layout in (Layout(False, stride), Layout(True, stride))
        if (grid := layout.grid(own, size)) and given in (None, LAYOUTS[layout.channels_first])
    }
    path = list(_way_back(graph, tensor))
    misfits = {
        layout: misfit
        for layout, grid in grids.items()
        if (misfit := _misfit(graph, path, layout, grid, size)) is not None
    }
    described = f"the output {tensor.name!r} has shape {list(shape)}"
    if given and grids:
        return min(grids, key=lambda layout: (layout not in misfits, not layout.flattened_stride))
    if given or not misfits:
        raise ArgumentError(f"{described}, {_why_not(graph, size, bool(grids) and not given)}")

    first = _channels_are_first(path, tensor, plan)
    likely = [layout for layout in misfits if layout.channels_first == first] or list(misfits)
    best = [layout for layout in likely if misfits[layout] == min(map(misfits.__getitem__, likely))]
    if any(grids[layout].channels > 1 for layout in best[1:]):
        raise ArgumentError(
            f"{described}, and nothing shows which axis holds the classes: "
            "give layout (--layout) as channels_last or channels_first"
        )
    return best[0]


def _why_not(graph: Graph, size: Size, could_be_forced: bool) -> str:
    text = (
        f"which is no mask of the {size[0]}x{size[1]} input, and may be a detector's or a classifier's result"
    )
    if len(graph.outputs) > 1:
        text += f"; output (--result) chooses another of the {len(graph.outputs)} outputs"
    if could_be_forced:
        text += (
            "; if it does cover the whole picture, give layout (--layout) as channels_last or channels_first"
        )
    return text


def _misfit(graph: Graph, path: Sequence[Node], layout: Layout, grid: Grid, size: Size) -> float | None:
    """By how many cells a grid misses the input's proportions, or None if it is no picture of the input."""
    # What the last layer that works on pictures gave, at the size that the file was written with.
    last = path[-1] if path and path[-1].op in _CHANNELS_LAST_OPS else None
    is_last_grid = last is not None and last.outputs[0].shape[1:3] == grid[:2]
    if layout.flattened_stride == 1:
        return 0
    coarsest = _COARSEST if len(graph.outputs) == 1 else _COARSEST_AMONG_SEVERAL
    if layout.flattened_stride:
        return 0 if is_last_grid else None
    ratios = [*range(1, _LARGEST_ENLARGEMENT + 1), *(1 / stride for stride in range(2, coarsest + 1))]
    misfits = []
    for ratio in ratios:
        sides = [(got, whole * ratio) for got, whole in zip(grid[:2], size, strict=True)]
        if all(abs(got - due) <= max(1, due * _SLACK) for got, due in sides):
            misfits.append(sum(abs(got - due) for got, due in sides))
    if grid[:2] == (1, 1) and size != (1, 1):
        return None
    return min(misfits, default=0 if last and last.op in _RESIZES and is_last_grid else None)


def _way_back(graph: Graph, tensor: Tensor) -> Iterator[Node]:
    """The nodes from an output back to the last one that is known to work on pictures."""
    for node in reversed(graph.nodes):
        if tensor not in node.outputs:
            continue
        yield node
        sources = [source for source in node.inputs if source.data is None]
        if node.op in _CHANNELS_LAST_OPS or not sources:
            return
        tensor = max(sources, key=lambda source: len(source.shape))


def _channels_are_first(path: Sequence[Node], tensor: Tensor, plan: InputPlan) -> bool | None:
    """Follows the axes of a four-axis output back to a tensor whose layout is known."""
    axes = list(range(len(tensor.shape)))
    channel_axis = 1 if plan.channels_first else 3
    for node in path:
        if len(node.outputs[0].shape) != 4 or node.op in _MIXES_AXES:
            return None
        if node.op in _CHANNELS_LAST_OPS:
            channel_axis = 3
        elif node.op == "TRANSPOSE":
            order = node.inputs[1].data
            if order is None or sorted(order.ravel().tolist()) != [0, 1, 2, 3]:
                return None
            axes = [int(order.flat[axis]) for axis in axes]
    return {1: True, 3: False}.get(axes.index(channel_axis)) if len(axes) == 4 else None
