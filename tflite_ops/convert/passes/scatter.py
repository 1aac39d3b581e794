"""Recognises an unpool that is spelled with `scatter_nd`.

No spelling is matched by its look. The ops between the pool's indices and the scatter must treat each index
on its own. They are then run with every index at every cell of its window, and with mixed indices, and must
give exactly what an unpool gives. A model with open sizes is put through this at several sizes.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tflite_ops.convert.base import Array, Arrays
from tflite_ops.convert.base.emit import set_sizes, sole_reader
from tflite_ops.convert.base.evaluate import Probe, RunError
from tflite_ops.convert.base.pairs import front_padding, label, pool_options
from tflite_ops.convert.passes.constants import remove_zeros
from tflite_ops.convert.passes.shapes import Shapes, measured_for, trial_shapes
from tflite_ops.convert.passes.transposes import ELEMENTWISE
from tflite_ops.graph import Graph, Model, Node, Tensor
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions

log = logging.getLogger("tflite_ops.convert")

_RESHAPING = {"RESHAPE", "EXPAND_DIMS", "SQUEEZE"}
_ARITHMETIC = {"CAST", "FLOOR", "ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD"}
_MOVING = {"PACK", "CONCATENATION", "TRANSPOSE"}
_READS_ONLY_SHAPE = {"SHAPE", "ZEROS_LIKE"}
_MIXED_TRIALS = 2


@dataclass
class _Candidate:
    scatter: Node
    pool: Node
    # The tensors that the updates are reshaped from and the result is reshaped to, nearest first.
    before: list[Tensor]
    after: list[Tensor]
    # The tensors whose shapes the scatter and its reshapes read.
    measured: list[Tensor]


def recognize_scatters(model: Model, graph: Graph, inputs: Arrays) -> None:
    # A scatter into a tensor of zeros is a plain scatter, once they are gone.
    remove_zeros(graph)
    graph.prune()
    scatters = [node for node in graph.nodes if node.op == "SCATTER_ND"]
    for node in scatters:
        _reshape_first(graph, node)
    candidates = [found for node in scatters if (found := _candidate(graph, node))]
    if not candidates:
        return
    tensors = [
        t for c in candidates for t in (*c.pool.inputs, *c.pool.outputs, *c.before, *c.after, *c.measured)
    ]
    trials = trial_shapes(model, graph, inputs, tensors)
    proven = [(candidate, _proven_unpool(model, graph, candidate, trials)) for candidate in candidates]
    for candidate, unpool in proven:
        if unpool is None:
            log.warning("%s is kept: it does not act as an unpool", label(graph, candidate.scatter))
        else:
            _substitute(graph, unpool)
    graph.prune()
    graph.sort()


def _reshape_first(graph: Graph, scatter: Node) -> None:
    """Undoes TensorFlow's move of an activation to before the reshape that ends an unpool."""
    activation = sole_reader(graph, scatter.outputs[0])
    if not activation or activation.op not in ELEMENTWISE - {"CAST"} or len(activation.inputs) != 1:
        return
    reshape = sole_reader(graph, activation.outputs[0])
    if reshape and reshape.op == "RESHAPE":
        image = replace(reshape.outputs[0], name=scatter.outputs[0].name)
        reshape.inputs[0], activation.inputs = scatter.outputs[0], [image]
        reshape.outputs, activation.outputs = [image], reshape.outputs
        graph.sort()


def _candidate(graph: Graph, scatter: Node) -> _Candidate | None:
    found = [
        node for node in graph.nodes if node.op == OWN_POOL and _acts_singly(graph, node.outputs[1], scatter)
    ]
    if len(found) != 1 or scatter.outputs[0].dtype != np.float32:
        return None
    options = pool_options(found[0])
    if options.layout != "channels_last" or options.index not in ("image", "tensor"):
        return None
    before, after = [scatter.inputs[1]], [scatter.outputs[0]]
    while (node := graph.producer(before[-1])) and node.op in _RESHAPING:
        before.append(node.inputs[0])
    while (
        len(readers := [n for n in graph.readers(after[-1]) if n.op != "SHAPE"]) == 1
        and readers[0].op in _RESHAPING
    ):
        after.append(readers[0].outputs[0])
    measured = measured_for(graph, after[-1], (before[-1], found[0].outputs[1]))
    return _Candidate(scatter, found[0], before, after, measured)


def _acts_singly(graph: Graph, indices: Tensor, scatter: Node) -> bool:
    """Whether each of the scatter's coordinates is a function of one index, and of no other data."""
    # For each tensor that depends on the indices: whether its elements are still in their order.
    in_order = {indices: True}
    data = set(graph.inputs)
    for node in graph.nodes[: graph.nodes.index(scatter)]:
        if node.op in _READS_ONLY_SHAPE:
            continue
        operands = [tensor for tensor in node.inputs if tensor in in_order]
        aligned = len(operands) < 2 or all(in_order[t] and t.sizes == operands[0].sizes for t in operands)
        is_local = node.op in _RESHAPING | _MOVING or (node.op in _ARITHMETIC and aligned)
        if data.intersection(node.inputs) or (operands and not is_local):
            data.update(tensor for tensor in node.outputs if tensor is not indices)
        elif operands:
            in_order[node.outputs[0]] = node.op not in _MOVING and all(in_order[t] for t in operands)
    coordinates, _, shape = scatter.inputs
    return coordinates in in_order and shape not in data and shape not in in_order


def _proven_unpool(model: Model, graph: Graph, candidate: _Candidate, trials: list[Shapes]) -> Node | None:
    image, indices = candidate.pool.inputs[0], candidate.pool.outputs[1]
    values = next((t for t in candidate.before if all(s[t] == s[indices] for s in trials)), None)
    result = next((t for t in candidate.after if len(trials[0][t]) == len(trials[0][image])), None)
    if not values or not result or not (sized := _size_rule(graph, candidate, result, trials)):
        return None
    if any((s[result][0], s[result][-1]) != (s[image][0], s[image][-1]) for s in trials):
        return None
    options, third = sized
    shapes = [node for node in graph.nodes if node.op == "SHAPE" and node.inputs[0] in candidate.measured]
    probe = Probe(model, graph, [values, indices, *(node.outputs[0] for node in shapes)], [result])
    source = pool_options(candidate.pool)

    def holds(index: str, trial: Shapes) -> bool:
        known = {node.outputs[0]: np.array(trial[node.inputs[0]]) for node in shapes}
        for given, updates, expected in _cases(source, index, trial[image], trial[indices], trial[result]):
            try:
                got = probe({**known, values: updates, indices: given})[result]
            except RunError:
                return False
            if not np.array_equal(got.ravel(), expected):
                return False
        return True

    for index in dict.fromkeys((source.index, "image", "tensor")):
        if all(holds(index, trial) for trial in trials):
            encoded = replace(options, index=index).encode()
            return Node(OWN_UNPOOL, [values, indices, *third], [result], custom_options=encoded)
    return None


def _size_rule(
    graph: Graph, candidate: _Candidate, result: Tensor, trials: list[Shapes]
) -> tuple[MaxUnpoolOptions, list[Tensor]] | None:
    """Options, and perhaps a third input, that give the result's size in every trial."""
    pool = pool_options(candidate.pool)
    options = MaxUnpoolOptions(pool.kernel, pool.stride, overlap="sum")
    image, indices = candidate.pool.inputs[0], candidate.pool.outputs[1]
    sizes = [trial[result][1:-1] for trial in trials]
    if not any(None in tensor.sizes[1:] for tensor in graph.inputs) and len(set(sizes)) == 1:
        return replace(options, output_size=sizes[0]), []
    for like in sorted(
        set(candidate.measured) - set(candidate.after), key=lambda t: (t is not image, t.name)
    ):
        if [trial[like][1:-1] for trial in trials] == sizes:
            return options, [like]
    for rule in (replace(options, padding="same"), options, replace(options, output_size=sizes[0])):
        if [rule.unpooled_size(trial[indices][1:-1]) for trial in trials] == sizes:
            return rule, []
    return None


def _cases(
    pool: MaxPoolOptions, index: str, image: tuple[int, ...], pooled: tuple[int, ...], result: tuple[int, ...]
) -> Iterator[tuple[Array, Array, Array]]:
    """Indices that the pool can give, values, and the flat result of an unpool that reads them as `index`."""
    random = np.random.default_rng(0)
    batch, *positions, channel = np.indices(pooled, sparse=True)
    first_cell = batch * (math.prod(image[1:]) if pool.index == "tensor" else 0) + channel
    origin = batch * (math.prod(result[1:]) if index == "image" else 0)
    limit = math.prod(result[1:] if index == "image" else result)
    before = front_padding(pool, image[1:-1], pooled[1:-1])
    mixed = ([random.integers(k, size=pooled) for k in pool.kernel] for _ in range(_MIXED_TRIALS))
    for offsets in (*np.ndindex(pool.kernel), *mixed):
        axes = zip(positions, pool.stride, before, offsets, pool.dilation, strict=True)
        cells = np.broadcast_arrays(*(p * s - np.array(b) + o * d for p, s, b, o, d in axes))
        given = first_cell + np.ravel_multi_index(tuple(cells), image[1:-1], mode="clip") * image[-1]
        # An index beyond the result is an error in both spellings, so it proves nothing.
        given = np.where(given < limit, given, channel)
        # Small whole numbers add up exactly in any order.
        updates = random.integers(1, 1 << 12, pooled).astype(np.float32)
        yield given, updates, np.bincount((origin + given).ravel(), updates.ravel(), math.prod(result))


def _substitute(graph: Graph, unpool: Node) -> None:
    output, rank = unpool.outputs[0], len(unpool.inputs[1].shape)
    graph.nodes = [unpool if output in node.outputs else node for node in graph.nodes]
    # After a computed reshape the file may not even declare a rank.
    if len(output.shape) != rank:
        set_sizes(output, [None] * rank)
