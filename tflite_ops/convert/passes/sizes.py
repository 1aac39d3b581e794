"""Tells which open sizes are equal whatever the input. That both are open says nothing."""

from collections.abc import Sequence
from itertools import zip_longest

from tflite_ops.convert.passes.transposes import ELEMENTWISE
from tflite_ops.graph import Graph, Node, Tensor

# A number, or where an open one arises: an axis of a tensor, or an element of a vector of sizes.
Extent = int | tuple[str, Tensor, int]
Extents = tuple[Extent, ...]

_BROADCASTING = {*ELEMENTWISE, "ZEROS_LIKE", "FLOOR"}
# The position of the input that is the output's shape.
_SHAPE_INPUT = {"FILL": 0, "RANDOM_UNIFORM": 0, "BROADCAST_TO": 1, "SCATTER_ND": 2}


class OpenSizes:
    """Traces the sizes of a graph as it is now. Rewrites that keep each tensor's value leave it true."""

    def __init__(self, graph: Graph) -> None:
        self._shapes: dict[Tensor, Extents] = {}
        self._values: dict[Tensor, Extents] = {}
        for node in graph.nodes:
            if node.inputs and node.outputs:
                self._trace_shape(node)
                self._trace_value(node)

    def of(self, tensor: Tensor) -> Extents:
        own = (("axis", tensor, axis) if size is None else size for axis, size in enumerate(tensor.sizes))
        return self._shapes.get(tensor) or tuple(own)

    def _trace_shape(self, node: Node) -> None:
        output = node.outputs[0]
        if node.op in _SHAPE_INPUT:
            traced = self._elements(node.inputs[_SHAPE_INPUT[node.op]])
        elif node.op in _BROADCASTING:
            axes = list(zip_longest(*(self.of(x)[::-1] for x in node.inputs), fillvalue=1))[::-1]
            grown = (set(extents) - {1} or {1} for extents in axes)
            traced = tuple(
                ones.pop() if len(ones) == 1 else ("axis", output, n) for n, ones in enumerate(grown)
            )
        else:
            return
        # A file may declare no rank at all for a shape that it computes.
        declared = output.sizes if len(output.sizes) == len(traced) else [None] * len(traced)
        self._shapes[output] = tuple(
            a if size is None else size for a, size in zip(traced, declared, strict=True)
        )

    def _trace_value(self, node: Node) -> None:
        first, output = node.inputs[0], node.outputs[0]
        if node.op == "SHAPE":
            self._values[output] = self.of(first)
        elif output.dtype.kind != "i" or len(output.shape) > 1 or len(first.shape) > 1:
            return
        elif node.op in ("PACK", "CONCATENATION"):
            self._values[output] = tuple(extent for x in node.inputs for extent in self._elements(x))
        elif first in self._values and node.op in ("CAST", "RESHAPE"):
            self._values[output] = self._values[first]
        elif first in self._values and (position := _picked(node)) is not None:
            self._values[output] = self._values[first][position:][:1]

    def _elements(self, vector: Tensor) -> Extents:
        if vector.data is not None:
            return tuple(vector.data.ravel().tolist())
        count = vector.shape[0] if vector.shape else 1
        return self._values.get(vector) or tuple(("element", vector, n) for n in range(count))


def broadcasts_into(small: Extents, large: Sequence[Extent | None]) -> bool:
    """Whether broadcasting the two shapes always gives `large`."""
    pairs = zip(small[::-1], large[::-1], strict=False)
    # A fixed size above 1 cannot grow: any other size beside it is an error.
    return len(small) <= len(large) and all(a in (1, b) or (isinstance(b, int) and b > 1) for a, b in pairs)


def _picked(node: Node) -> int | None:
    """The position of the one element that a node takes from a vector."""
    is_pick = node.op == "GATHER" or (node.op == "STRIDED_SLICE" and node.options.shrinkAxisMask == 1)
    position = node.inputs[1].data if is_pick and not getattr(node.options, "beginMask", 0) else None
    return None if position is None or position.size != 1 else int(position.item())
