"""Gets layers past a converter that does not know them, gets them wrong, or would fix their sizes.

The converter is given the network with those layers cut out: what such a layer reads is one more output, and
what it writes is one more input. `Gaps.close` then puts our ops into the gaps.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tflite_ops.convert.base import Arrays
from tflite_ops.convert.base.emit import Emitter
from tflite_ops.convert.base.layers.enlarging import Unpool
from tflite_ops.convert.base.layers.layer import Formula, Layer, OutputSize
from tflite_ops.convert.base.layers.margins import RepeatedMargins
from tflite_ops.convert.base.layers.resize import Resize
from tflite_ops.convert.base.layout import Shape, end_order, last_order
from tflite_ops.convert.base.opening import PLACEHOLDER
from tflite_ops.errors import ArgumentError
from tflite_ops.graph import Graph, Node, Signature, Tensor
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions


def ends_channels_last(input_ranks: Sequence[int], arrays: Arrays) -> Arrays:
    """For the inputs or outputs of a model."""
    return tuple(array.transpose(end_order(array.ndim, input_ranks)).copy() for array in arrays)


def with_float_types(arrays: Arrays, dtypes: Sequence[np.dtype[Any]]) -> Arrays:
    """Float arrays in the float types that the source takes, since NumPy makes float64 unasked."""
    if len(arrays) != len(dtypes):
        raise ArgumentError(f"the model takes {len(dtypes)} inputs, not {len(arrays)}")
    pairs = zip(arrays, dtypes, strict=True)
    return tuple(
        x.astype(dtype, copy=False) if x.dtype.kind == dtype.kind == "f" else x for x, dtype in pairs
    )


def as_images(shape: Sequence[int]) -> Shape:
    """A channels-first shape, with a lone spatial axis made a row, since TFLite convolves only images."""
    return (*shape[:2], 1, shape[2]) if len(shape) == 3 else tuple(shape)


def _channels_last(shape: Shape) -> Shape:
    return tuple(shape[axis] for axis in last_order(len(shape)))


def moved_axes(axes: Iterable[int], rank: int) -> Shape:
    """Where axes of a channels-first tensor are once it is channels-last."""
    return tuple(last_order(rank).index(axis % rank) for axis in axes)


@dataclass(frozen=True)
class Found:
    """A layer of ours in a source, with the channels-first shapes in which it reads and writes."""

    layer: Layer
    before: Shape
    after: Shape
    inputs: int = 1
    """It reads so many of the call's first arguments. If several, they are broadcast to `before`."""
    pin: str = ""
    """Why it holds at one height and width only, if it does."""


def found_in_images(layer: Layer, before: Shape, after: Shape) -> Found:
    return Found(layer, as_images(before), as_images(after))


def found_spread(before: Shape, after: Shape) -> Found | None:
    """For a broadcast, if it makes a whole picture of one cell."""
    is_spread = len(after) == 4 and before == (*after[:2], 1, 1) != after
    return Found(Resize("nearest", "asymmetric"), before, after) if is_spread else None


def found_repeating_pad(before: Shape, after: Shape, start: Shape, wraps: bool) -> Found | None:
    """`start` is where the output starts on each spatial axis of the input."""
    axes = zip(before[2:], after[2:], start, strict=True)
    margins = [(0, 0)] * (len(before) == 3) + [(-first, new - old + first) for old, new, first in axes]
    if len(before) < 3 or before[:2] != after[:2] or np.min(margins) < 0:
        return None
    return found_in_images(RepeatedMargins(margins, wraps), before, after)


def found_reduction(make: Callable[[Shape], Layer], shape: Shape, axes: Sequence[int] | None) -> Found:
    """No axes stand for all."""
    shape = shape or (1,)
    reduced = [axis % len(shape) for axis in axes or range(len(shape))]
    kept = tuple(1 if axis in reduced else size for axis, size in enumerate(shape))
    return Found(make(moved_axes(reduced, len(shape))), shape, kept)


def pool_options(
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    before: Sequence[int],
    after: Sequence[int],
    ceil_mode: bool,
) -> MaxPoolOptions:
    """The options for an input that `as_images` has shaped."""

    def lifted(sizes: Sequence[int], neutral: int) -> Shape:
        return (neutral, *sizes) if len(sizes) == 1 else tuple(sizes)

    return MaxPoolOptions(
        lifted(kernel, 1),
        lifted(stride, 1),
        lifted(dilation, 1),
        "explicit" if any([*before, *after]) else "valid",
        lifted(before, 0),
        lifted(after, 0),
        index="plane",
        ceil_mode=ceil_mode,
    )


class Gaps:
    """The nodes that were cut out. Methods take channels-first shapes; the tensors are channels-last."""

    def __init__(self, is_open: bool) -> None:
        self.is_open = is_open
        """Whether sizes will be opened. Layers then stay placeholders, for that pass to write."""
        self.nodes: list[Node] = []
        self.layers: dict[Node, Layer] = {}
        self.pins: list[str] = []
        """Says of each layer that holds at one height and width only why it does."""
        self._pools: dict[Tensor, MaxPoolOptions] = {}
        self.exits: list[Tensor] = []
        """What the converter's model must return for the nodes to read."""

    @property
    def entries(self) -> list[Tensor]:
        """What the nodes write, which the converter's model takes as inputs."""
        return [tensor for node in self.nodes for tensor in node.outputs]

    def exit(self, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
        self.exits.append(Tensor(_channels_last(shape), dtype))
        return self.exits[-1]

    def layer(self, name: str, found: Found, inputs: list[Tensor]) -> Node:
        if found.pin:
            self.pin(name, found.pin)
        return self._placeholder(
            found.layer, inputs, Tensor(_channels_last(found.after), inputs[0].dtype, name)
        )

    def _placeholder(self, layer: Layer, inputs: list[Tensor], y: Tensor) -> Node:
        self.nodes.append(Node(PLACEHOLDER, inputs, [y], custom_options=str(len(self.layers)).encode()))
        self.layers[self.nodes[-1]] = layer
        return self.nodes[-1]

    def pin(self, name: str, reason: str) -> None:
        self.pins.append(f"the layer {name!r} cannot be resizable: {reason}")

    def pool(self, layer: str, x: Tensor, options: MaxPoolOptions) -> Node:
        shape = (x.shape[0], *options.pooled_size(x.shape[1:-1]), x.shape[-1])
        values, indices = Tensor(shape, x.dtype, layer), Tensor(shape, np.dtype("int64"), f"{layer}/indices")
        self._pools[indices] = options
        self.nodes.append(Node(OWN_POOL, [x], [values, indices], custom_options=options.encode()))
        return self.nodes[-1]

    def unpool(self, layer: str, values: Tensor, indices: Tensor, size: Shape, overlap: str = "last") -> Node:
        # Plane indices need no window. The pool's own is the one in which they can be narrowed.
        pool = self._pools.get(indices, MaxPoolOptions((1,) * len(size), index="plane"))
        window = {key: value for key, value in vars(pool).items() if key != "ceil_mode"}
        options = MaxUnpoolOptions(**window, overlap=overlap, output_size=size)
        y = Tensor((values.shape[0], *size, values.shape[-1]), values.dtype, layer)
        if self.is_open:
            return self._placeholder(Unpool(options), [values, indices], y)
        self.nodes.append(Node(OWN_UNPOOL, [values, indices], [y], custom_options=options.encode()))
        return self.nodes[-1]

    def close(
        self,
        graph: Graph,
        inputs: Mapping[str, Tensor],
        outputs: Mapping[str, Tensor],
        converted: Mapping[Tensor, Tensor],
    ) -> None:
        """Completes `graph`, given the source's ends in it and its tensor for each exit and used entry."""
        graph.inputs, graph.outputs = list(inputs.values()), list(outputs.values())
        for node in self.nodes:
            node.inputs = [converted[tensor] if tensor in self.exits else tensor for tensor in node.inputs]
        graph.nodes += self.nodes
        casts = Emitter()
        for entry in self.entries:
            if entry in converted:
                graph.replace_uses(converted[entry], casts.cast(entry, converted[entry].dtype))
        graph.nodes += casts.nodes
        graph.sort()
        graph.prune()
        for node in [] if self.is_open else [node for node in graph.nodes if node in self.layers]:
            formulas = [Formula.constant(size) for size in node.outputs[0].shape]
            self.layers[node].fill(graph, node, OutputSize(node.inputs[0], formulas))
        positions = ({name: n for n, name in enumerate(ends)} for ends in (inputs, outputs))
        graph.signatures = [Signature("serving_default", *positions)]
