"""Follows a scatter's coordinates back to a pool, and its values and its result through their reshapes."""

from dataclasses import dataclass

import numpy as np

from tflite_ops.convert.base.emit import activation_of
from tflite_ops.convert.base.pairs import pool_options
from tflite_ops.convert.passes.neutral import Bounds
from tflite_ops.convert.passes.shapes import measured_for
from tflite_ops.convert.passes.transposes import ELEMENTWISE
from tflite_ops.graph import Graph, Node, Tensor
from tflite_ops.graph.options import OWN_POOL

# The positions of the coordinates and of the values among each op's inputs.
SCATTERS = {
    "SCATTER_ND": (0, 1),
    "SPARSE_TO_DENSE": (0, 2),
    "STABLEHLO_SCATTER": (1, 2),
    "UNSORTED_SEGMENT_SUM": (1, 0),
}
_RESHAPING = {"RESHAPE", "EXPAND_DIMS", "SQUEEZE"}
_CUTTING = {"SLICE", "STRIDED_SLICE", "PAD", "PADV2"}
# These take data in any input, and the ops above only in their first.
_JOINING = {"PACK", "CONCATENATION"}
_MOVING = {*_CUTTING, "TRANSPOSE", "TILE", "BROADCAST_TO", "GATHER", "SPLIT_V", "UNPACK", "REVERSE_V2"}
_ARITHMETIC = {*ELEMENTWISE, "FLOOR", "FLOOR_DIV", "FLOOR_MOD", "EQUAL", "NOT_EQUAL"}


@dataclass
class Route:
    scatter: Node
    pool: Node
    # The nodes that crop or pad the indices before any arithmetic, with the casts and transposes among them.
    cuts: list[Node]
    # The tensors that the values are reshaped from and that the result is reshaped to, nearest first.
    before: list[Tensor]
    after: list[Tensor]
    # What it takes from the rest of the graph: the outputs of SHAPE with what each measures, and zeros.
    shapes: dict[Tensor, Tensor]
    zeros: list[Tensor]
    measured: list[Tensor]

    def tensors(self) -> list[Tensor]:
        """Those whose shapes a guess or its proof needs."""
        ends = [*self.pool.inputs, *self.pool.outputs, *(node.outputs[0] for node in self.cuts)]
        return [*ends, *self.before, *self.after, *self.shapes.values(), *self.zeros, *self.measured]


def find_route(graph: Graph, bounds: Bounds, scatter: Node) -> Route | str | None:
    """The route or why there is none. None for a scatter to fixed places, which is not meant to unpool."""
    coordinates, updates = (scatter.inputs[position] for position in SCATTERS[scatter.op])
    before, after = _before(graph, bounds, updates), _after(graph, bounds, scatter)

    stretch, leaves = _upstream(graph, bounds, [coordinates], ())
    data = [x for x in leaves if not _is_blank(graph, bounds, x)]
    pool = graph.producer(data[0]) if len(data) == 1 else None
    if not data:
        return None
    if not pool:
        return "its coordinates do not come from one pool's indices alone"
    if scatter.outputs[0].dtype != np.float32 or pool_options(pool).layout != "channels_last":
        return "its values are not float32, or its pool is not channels-last"
    if mixer := _mixes_indices(stretch, data[0]):
        return f"its coordinates pass through {mixer.op}, which mixes indices"

    _, leaves = _upstream(graph, bounds, after[-1:], (before[-1], data[0]))
    others = [x for x in scatter.inputs if x not in (coordinates, updates)]
    if not all(_is_blank(graph, bounds, x) for x in _upstream(graph, bounds, others, ())[1]):
        return "it does not scatter into zeros"
    blank = {x: graph.producer(x) for x in leaves if _is_blank(graph, bounds, x)}
    if set(leaves) - {*blank, before[-1], data[0]}:
        return "its shape depends on the input's values"
    shapes = {x: node.inputs[0] for x, node in blank.items() if node and node.op == "SHAPE"}
    zeros = [x for x in blank if x not in shapes]
    measured = measured_for(graph, after[-1], (before[-1], data[0]))
    return Route(scatter, pool, _cuts(stretch, data[0]), before, after, shapes, zeros, measured)


def _before(graph: Graph, bounds: Bounds, updates: Tensor) -> list[Tensor]:
    before = [updates]
    while (node := graph.producer(before[-1])) and (earlier := _rearranged(bounds, node)):
        before.append(earlier)
    return before


def _after(graph: Graph, bounds: Bounds, scatter: Node) -> list[Tensor]:
    after = [scatter.outputs[0]]
    while after[-1] not in graph.outputs:
        readers = [node for node in graph.readers(after[-1]) if node.op not in ("SHAPE", "ZEROS_LIKE")]
        if len(readers) != 1 or _rearranged(bounds, readers[0]) is not after[-1]:
            break
        after.append(readers[0].outputs[0])
    return after


def _rearranged(bounds: Bounds, node: Node) -> Tensor | None:
    """The input whose values a node passes on. At open sizes, only a run shows that added zeros are idle."""
    if node.op in {*_RESHAPING, "TRANSPOSE"}:
        return node.inputs[0]
    if node.op != "ADD" or activation_of(node) != "NONE":
        return None
    real = [x for x in node.inputs if not bounds.is_all(x, 0)]
    return real[0] if len(real) == 1 else None


def _is_blank(graph: Graph, bounds: Bounds, tensor: Tensor) -> bool:
    """Whether a computed tensor tells of nothing but sizes."""
    node = graph.producer(tensor)
    return node is not None and (node.op == "SHAPE" or bounds.is_all(tensor, 0))


def _upstream(
    graph: Graph, bounds: Bounds, last: list[Tensor], given: tuple[Tensor, ...]
) -> tuple[list[Node], list[Tensor]]:
    """The nodes that compute `last`, and their leaves: inputs, indices, blank tensors and those `given`."""
    nodes, leaves, needed = set(), [], dict.fromkeys(last)
    pending = list(needed)
    for tensor in pending:
        node = graph.producer(tensor)
        # An empty constant has no data.
        if tensor.data is not None or tensor is Node.ABSENT or (not node and 0 in tensor.shape):
            continue
        is_indices = node and node.op == OWN_POOL and tensor is node.outputs[1]
        if not node or is_indices or tensor in given or _is_blank(graph, bounds, tensor):
            leaves.append(tensor)
            continue
        nodes.add(node)
        pending += [x for x in dict.fromkeys(node.inputs) if x not in needed]
        needed.update(dict.fromkeys(node.inputs))
    return [node for node in graph.nodes if node in nodes], leaves


def _mixes_indices(stretch: list[Node], indices: Tensor) -> Node | None:
    """The first node that makes one number of several indices."""
    # For each tensor that depends on the indices: the last one on its way that put them in another order.
    order = {indices: indices}
    for node in stretch:
        operands = [x for x in node.inputs if x in order]
        if not operands:
            continue
        takes_first = operands == node.inputs[:1]
        is_aligned = len({(order[x], x.sizes) for x in operands}) == 1
        if (node.op in _RESHAPING and takes_first) or (node.op in _ARITHMETIC and is_aligned):
            order[node.outputs[0]] = order[operands[0]]
        elif node.op in _JOINING or (node.op in _MOVING and takes_first):
            order.update((y, y) for y in node.outputs)
        else:
            return node
    return None


def _cuts(stretch: list[Node], indices: Tensor) -> list[Node]:
    chain: list[Node] = []
    while len(readers := [node for node in stretch if indices in node.inputs]) == 1:
        [node] = readers
        is_fixed_transpose = node.op == "TRANSPOSE" and node.inputs[1].data is not None
        keeps_rank = len(node.outputs[0].shape) == len(indices.shape)
        if not keeps_rank or not (node.op in {*_CUTTING, "CAST"} or is_fixed_transpose):
            break
        chain.append(node)
        indices = node.outputs[0]
    while chain and chain[-1].op not in _CUTTING:
        chain.pop()
    return chain
