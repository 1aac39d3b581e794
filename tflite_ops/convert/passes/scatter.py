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

from tflite_ops.convert.emit import Emitter, set_sizes
from tflite_ops.convert.evaluate import Probe, RunError, evaluate, resized
from tflite_ops.convert.frontends import Array, Arrays
from tflite_ops.convert.pairs import front_padding, label, pool_options
from tflite_ops.graph import Graph, Model, Node, Tensor
from tflite_ops.graph.options import OWN_POOL, OWN_UNPOOL, MaxPoolOptions, MaxUnpoolOptions

log = logging.getLogger("tflite_ops.convert")

_RESHAPING = {"RESHAPE", "EXPAND_DIMS", "SQUEEZE"}
_ARITHMETIC = {"CAST", "FLOOR", "ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD"}
_MOVING = {"PACK", "CONCATENATION", "TRANSPOSE"}
_READS_ONLY_SHAPE = {"SHAPE", "ZEROS_LIKE"}
# As (factor, extra) for each open axis: the example, a larger batch and image, and odd sizes both ways.
_TRIAL_SIZES: tuple[dict[int, tuple[int, int]], ...] = (
    {},
    {0: (1, 1)},
    {1: (2, 0), 2: (3, 0)},
    {0: (1, 2), 1: (1, 1), 2: (1, -1)},
    {1: (1, -1), 2: (1, 1)},
)
_MIXED_TRIALS = 2

Shapes = dict[Tensor, tuple[int, ...]]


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
    scatters = [node for node in graph.nodes if node.op == "SCATTER_ND"]
    candidates = [found for node in scatters if (found := _candidate(graph, node))]
    if not candidates:
        return
    trials = _measure(model, graph, inputs, candidates)
    proven = [(candidate, _proven_unpool(model, graph, candidate, trials)) for candidate in candidates]
    for candidate, unpool in proven:
        if unpool is None:
            log.warning("%s is kept: it does not act as an unpool", label(graph, candidate.scatter))
        else:
            _substitute(graph, candidate, unpool)
    graph.prune()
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
    measured, needed = [], {after[-1]}
    for node in reversed(graph.nodes):
        if node.op == "SHAPE" and node.outputs[0] in needed:
            measured.append(node.inputs[0])
        elif node is not found[0] and needed.intersection(node.outputs) - {before[-1]}:
            needed.update(node.inputs)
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


def _measure(model: Model, graph: Graph, inputs: Arrays, candidates: list[_Candidate]) -> list[Shapes]:
    """The shapes that matter, for each trial size at which the model runs."""
    tensors = [
        t for c in candidates for t in (*c.pool.inputs, *c.pool.outputs, *c.before, *c.after, *c.measured)
    ]
    if not any(None in tensor.sizes for tensor in graph.inputs + tensors):
        return [{tensor: tensor.shape for tensor in tensors}]
    variants = (resized(graph, inputs, sizes) for sizes in _TRIAL_SIZES)
    trials: list[Shapes] = []
    for arrays in {tuple(array.shape for array in variant): variant for variant in variants}.values():
        try:
            trials.append({t: value.shape for t, value in evaluate(model, graph, arrays, tensors).items()})
        except RunError:
            # A model need not run at every size, but it must at its example's.
            if not trials:
                raise
    return trials


def _proven_unpool(model: Model, graph: Graph, candidate: _Candidate, trials: list[Shapes]) -> Node | None:
    image, indices = candidate.pool.inputs[0], candidate.pool.outputs[1]
    values = next((t for t in candidate.before if all(s[t] == s[indices] for s in trials)), None)
    # The converter may have moved an elementwise op in front of the last reshape, which leaves no image.
    result = next((t for t in candidate.after if len(trials[0][t]) == len(trials[0][image])), None)
    like = result or image
    sized = _size_rule(graph, candidate, like, trials)
    if (
        values is None
        or sized is None
        or any(s[like][:: len(s[like]) - 1] != s[image][:: len(s[image]) - 1] for s in trials)
    ):
        return None
    options, third = sized
    fetched = result or candidate.scatter.outputs[0]
    shapes = [node for node in graph.nodes if node.op == "SHAPE" and node.inputs[0] in candidate.measured]
    probe = Probe(model, graph, [values, indices, *(node.outputs[0] for node in shapes)], [fetched])
    source = pool_options(candidate.pool)

    def holds(index: str, trial: Shapes) -> bool:
        known = {node.outputs[0]: np.array(trial[node.inputs[0]]) for node in shapes}
        for given, updates, expected in _cases(source, index, trial[image], trial[indices], trial[like]):
            try:
                got = probe({**known, values: updates, indices: given})[fetched]
            except RunError:
                return False
            if not np.array_equal(got.ravel(), expected):
                return False
        return True

    for index in dict.fromkeys((source.index, "image", "tensor")):
        if all(holds(index, trial) for trial in trials):
            output = result or set_sizes(Tensor(()), image.sizes)
            encoded = replace(options, index=index).encode()
            return Node(OWN_UNPOOL, [values, indices, *third], [output], custom_options=encoded)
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
        {*candidate.measured, result} - set(candidate.after), key=lambda t: (t is not image, t.name)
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


def _substitute(graph: Graph, candidate: _Candidate, unpool: Node) -> None:
    output = unpool.outputs[0]
    if last := graph.producer(output):
        graph.replace(last, [unpool])
        if len(output.shape) != len(unpool.inputs[1].shape):
            set_sizes(output, [None] * len(unpool.inputs[1].shape))
        return
    emit = Emitter()
    emit.nodes.append(unpool)
    emit.replace(graph, candidate.scatter, [emit.op("RESHAPE", [output, candidate.scatter.inputs[2]])])
