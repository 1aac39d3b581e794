"""Writes our own pools and unpools in the ops that each target allows."""

from collections.abc import Callable, Sequence

from tflite_ops.convert.base.pairs import pool_options, pools, refusal, unpools
from tflite_ops.convert.passes.transpose_conv import remove_transpose_conv_bias
from tflite_ops.convert.targets import any_window, oldest_runtime, standard, tiles
from tflite_ops.convert.targets.plain import drop_unread_indices, make_integer, make_plain
from tflite_ops.convert.targets.transpose_conv import suit_mediapipe
from tflite_ops.errors import ConversionError
from tflite_ops.graph import Graph, Model, Node, read_model, write_model
from tflite_ops.graph.options import MEDIAPIPE_POOL, STANDARD_UNPOOL, TRANSPOSE_CONV_BIAS


def _plugin(graph: Graph) -> None:
    drop_unread_indices(graph)
    for pool in pools(graph):
        if not standard.obstacle(graph, pool) and standard.fits_exactly(graph, pool):
            standard.rename(graph, pool)


def _mediapipe(graph: Graph) -> None:
    make_plain(graph)
    drop_unread_indices(graph)
    suit_mediapipe(graph)
    for pool in pools(graph):
        if reason := standard.obstacle(graph, pool):
            raise refusal(graph, pool, "mediapipe", reason)
        standard.fit(graph, pool)
        standard.rename(graph, pool)
    for unpool in unpools(graph):
        raise refusal(graph, unpool, "mediapipe", "its indices do not come straight from a pool")
    _refuse_custom_ops(graph, "mediapipe", {MEDIAPIPE_POOL, STANDARD_UNPOOL, TRANSPOSE_CONV_BIAS})


def _builtin(graph: Graph) -> None:
    if not any(tensor.dtype.kind == "f" for tensor in graph.tensors()):
        make_integer(graph)
    make_plain(graph)
    drop_unread_indices(graph)
    remove_transpose_conv_bias(graph)
    for pool in pools(graph):
        if not standard.obstacle(graph, pool) and tiles.suits(pool):
            standard.fit(graph, pool)
            tiles.lower(graph, pool)
    for pool in pools(graph):
        any_window.lower_pool(graph, pool)
    for unpool in unpools(graph):
        any_window.lower_unpool(graph, unpool)
    graph.prune()
    _refuse_custom_ops(graph, "builtin", set())
    for node in graph.nodes:
        if reason := oldest_runtime.obstacle(node):
            raise refusal(graph, node, "builtin", reason)


def _refuse_custom_ops(graph: Graph, target: str, allowed: set[str]) -> None:
    for node in graph.nodes:
        if node.is_custom and node.op not in allowed:
            raise refusal(graph, node, target, "it is a custom op that this library does not know")


_TARGETS: dict[str, Callable[[Graph], None]] = {
    "plugin": _plugin,
    "mediapipe": _mediapipe,
    "builtin": _builtin,
}

# Converters join the names of all that they fused, which can outweigh a small model's weights.
_NAME_LENGTH = 200
_CONSTANTS_NAME_LENGTH = 40


def vet(target: str, is_resizable: bool, nodes: Sequence[Node]) -> None:
    """Refuses early, from only the pools and unpools that a front end has found before its slow export."""
    graph = Graph(nodes=list(nodes))
    for pool in pools(graph) if target == "mediapipe" else ():
        options = pool_options(pool)
        if len(options.kernel) == 2 and not graph.readers(pool.outputs[1]):
            continue
        open_sizes = "its height and width are not fixed" if is_resizable else None
        if reason := standard.window_obstacle(options) or open_sizes:
            raise refusal(graph, pool, target, f"{reason}; the plugin target would work")


def write_for(target: str, model: Model) -> None:
    """Rewrites `model` in place. A refusal names the targets that would take it."""
    # The plugin target refuses nothing.
    general = b"" if target == "plugin" else write_model(model)
    try:
        _rewrite(target, model)
    except ConversionError as error:
        others = [other for other in _TARGETS if other != target and _accepts(other, general)]
        raise ConversionError(f"{error}; the {' or '.join(others)} target would work") from None
    for graph in model.graphs:
        for tensor in set(graph.tensors()) - {*graph.inputs, *graph.outputs}:
            is_wanted = tensor.data is None or _is_worth_its_room(tensor.name)
            tensor.name = _shortened(tensor.name) if is_wanted else ""


def _rewrite(target: str, model: Model) -> None:
    for graph in model.graphs:
        _TARGETS[target](graph)


def _accepts(target: str, general: bytes) -> bool:
    try:
        _rewrite(target, read_model(general))
    except ConversionError:
        return False
    return True


def _is_worth_its_room(name: str) -> bool:
    """For a constant. The last layer's name survives only as that of its weights."""
    return len(name) <= _CONSTANTS_NAME_LENGTH or name.endswith("/weights")


def _shortened(name: str) -> str:
    """Drops repeated parts, and then the last ones, of a name such as "conv1;bn1;relu1"."""
    first, *others = dict.fromkeys(name.split(";"))
    kept = first[-_NAME_LENGTH:]
    for part in others:
        if len(kept) + len(part) < _NAME_LENGTH:
            kept += f";{part}"
    return kept
